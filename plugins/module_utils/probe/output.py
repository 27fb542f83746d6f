"""The script's output: lines of `MARK SECTION TEXT`, from jobs that run at once, amid whatever else a shell prints."""

from __future__ import annotations

MARK = "@gpurig"


def number(text: str | None) -> int | None:
    """A cell can hold any text, such as [N/A]."""
    text = (text or "").strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 20 else None


class Output:
    def __init__(self, text: str) -> None:
        self._sections: dict[str, list[str]] = {}
        for line in text.split("\n"):
            mark, __, rest = line.rstrip("\r").partition(" ")
            if mark == MARK:
                section, __, content = rest.partition(" ")
                self._sections.setdefault(section, []).append(content)

    def lines(self, section: str) -> list[str]:
        return self._sections.get(section, [])

    def text(self, section: str) -> str:
        return "\n".join(self.lines(section))

    def pairs(self, section: str, separator: str) -> dict[str, str]:
        return {key: value for key, __, value in (line.partition(separator) for line in self.lines(section))}

    def ran(self, section: str) -> bool:
        return bool(self.lines(section + ".end"))

    def code(self, section: str) -> int | None:
        return number(self.text(section + ".end"))

    def gave_up_after(self, section: str) -> int | None:
        """The time limit in seconds, if the section's command ran into it."""
        word, __, seconds = self.text(section + ".end").partition(" ")
        return number(seconds) if word == "timeout" else None
