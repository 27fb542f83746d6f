"""The shell text that enters an environment on a host. None of it needs Python, or leaves a file there."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from shlex import join, quote

from ansible_collections.gpurig.lab.plugins.plugin_utils.transport.shared_connection import SSH_OPTIONS

STARTED = b"@gpurig-started "
"""On both streams, with the number of the command's process group. What comes before it is the login's."""

# The scripts of conda packages may need bash.
_IN_BASH = "if command -v bash >/dev/null; then exec bash --norc -c {0}; else exec /bin/sh -c {0}; fi"
# The shell outlives the command, since ssh reports any death by a signal as 255. After a signal it also ends what the
# command has left in the background, where Ctrl-C is ignored.
_COMMAND = """
{activate} </dev/null >&2 || exit
trap '_gpurig_ended=1' INT TERM HUP
({command})
set -- $?
[ -z "${{_gpurig_ended:-}}" ] || kill -TERM -$$ 2>/dev/null
exit "$1"
"""
# From within the process's folder, a later process with its number cannot be taken for it.
_LIFELINE = """
cd /proc/{0} || exit
while read -r signal; do
    [ "$signal" = done ] && exit
    [ -e stat ] && kill -"$signal" -{0}
done
[ -e stat ] && kill -TERM -{0}
for second in 1 2 3 4 5 6 7 8 9 10; do [ -e stat ] && sleep 1; done
[ -e stat ] && kill -KILL -{0}
"""
_BASH_LOGIN = """
[ ! -r /etc/profile ] || . /etc/profile
for _gpurig_file in ~/.bash_profile ~/.bash_login ~/.profile ~/.bashrc; do
    if [ -r "$_gpurig_file" ]; then . "$_gpurig_file"; break; fi
done
"""
# Some prompts are made anew before each command.
_PROMPT = '_gpurig_prompt() {{ set -- $?; case $PS1 in *{0}*) ;; *) PS1={0}$PS1 ;; esac; return "$1"; }}\n'
_BASH_PROMPT = 'PROMPT_COMMAND="${PROMPT_COMMAND:-}\n_gpurig_prompt"\n'
# zsh takes its start-up files only from a folder, which this one removes as its first step.
_ZSH_ENV = """
_gpurig_own=$ZDOTDIR ZDOTDIR=${_GPURIG_ZDOTDIR:-$HOME}
[ ! -r "$ZDOTDIR/.zshenv" ] || . "$ZDOTDIR/.zshenv"
_GPURIG_ZDOTDIR=$ZDOTDIR ZDOTDIR=$_gpurig_own
"""
_ZSH_RC = """
command rm -r "$_gpurig_own"
ZDOTDIR=$_GPURIG_ZDOTDIR
unset _gpurig_own _GPURIG_ZDOTDIR
[[ $HISTFILE != */gpurig-zsh.*/* ]] || HISTFILE=$ZDOTDIR/${HISTFILE:t}
"""
_ZSH_LOGIN = """
for _gpurig_file in /etc/{,zsh/}zprofile "$ZDOTDIR/.zprofile"; do [ ! -r $_gpurig_file ] || . $_gpurig_file; done
"""
_SHELL = """
if [ "${{SHELL##*/}}" = zsh ] && own=$(mktemp -d {temporary}); then
    printf %s {zshenv} >"$own/.zshenv" && printf %s {zshrc} >"$own/.zshrc" &&
        _GPURIG_ZDOTDIR=${{ZDOTDIR:-}} ZDOTDIR=$own exec "$SHELL" -i
    rm -r "$own"
fi
if command -v bash >/dev/null; then
    exec bash --norc -c 'exec bash --rcfile <(printf %s "$1") -i' bash {bashrc}
fi
{activate} && PS1={label}'$ ' exec /bin/sh -i
"""


@dataclass(frozen=True)
class Target:
    """A stack's generation on a host. Without a socket, the host is this machine."""

    host: str
    stack: str
    prefix: str
    socket: str | None
    gpus: Sequence[str] | None
    env: Mapping[str, str] | None = None
    """A guest's own settings. Activation must see them, and may not replace them."""

    def argv(self, script: str, terminal: bool = False) -> list[str]:
        if self.socket is None:
            return ["/bin/sh", "-c", script]
        # The login shell reads it first, and csh and fish do not share sh's quoting.
        coded = base64.b64encode(os.fsencode(script)).decode()
        options = ["-S", self.socket, "-o", "SendEnv=LANG LC_*", "-q", "-tt" if terminal else "-T"]
        return ["ssh", *SSH_OPTIONS, *options, "host", f"exec /bin/sh -c 'eval \"$(echo {coded} | base64 -d)\"'"]

    @property
    def _activate(self) -> str:
        source = f". {quote(self.prefix + '/activate.sh')}"
        if self.env:
            own = join(["export", *(f"{name}={value}" for name, value in self.env.items())])
            source = f"{{ {own} && {source} && {own}; }}"
        if self.gpus is None:
            return source
        cards = f'[ -n "${{CUDA_VISIBLE_DEVICES+set}}" ] || export CUDA_VISIBLE_DEVICES={quote(",".join(self.gpus))}'
        return f"{{ {source} && {{ {cards}; }}; }}"

    def command(self, words: Sequence[str]) -> str:
        """Each word stays one argument. Like a shell, it takes NAME=VALUE before the program."""
        words = ["env", *words] if re.match(r"[A-Za-z_]\w*=", words[0]) else words
        body = _COMMAND.format(activate=self._activate, command='"$@"')
        return f"set -- {join([body, 'gpurig exec', *words])}\n" + _IN_BASH.format('"$@"')

    def piped_command(self, words: Sequence[str]) -> str:
        announce = f'echo "{STARTED.decode()}$$"'
        return f"{announce}; {announce} >&2\n{self.command(words)}"

    def shell(self) -> str:
        """The environment is entered after the user's own start-up files, which may activate another."""
        label, is_login = quote(f"({self.stack}) "), self.socket is not None
        enter = f"{self._activate} || exit\n{_PROMPT.format(label)}"
        zshrc = _ZSH_RC + _ZSH_LOGIN * is_login + '[ ! -r "$ZDOTDIR/.zshrc" ] || . "$ZDOTDIR/.zshrc"\n'
        return _SHELL.format(
            temporary='"${TMPDIR:-/tmp}/gpurig-zsh.XXXXXX"',
            zshenv=quote(_ZSH_ENV),
            zshrc=quote(f"{zshrc}{enter}precmd_functions+=(_gpurig_prompt)\n"),
            bashrc=quote((_BASH_LOGIN if is_login else "[ ! -r ~/.bashrc ] || . ~/.bashrc\n") + enter + _BASH_PROMPT),
            activate=self._activate,
            label=label,
        )


def lifeline(group: int) -> str:
    """Sends the group each signal that it reads. If its input ends before `done`, it ends the group."""
    return _LIFELINE.format(group)
