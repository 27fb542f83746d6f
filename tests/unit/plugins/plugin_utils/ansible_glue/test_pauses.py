from types import SimpleNamespace

from ansible import constants
from ansible.plugins.strategy import StrategyBase

from ansible_collections.gpurig.lab.plugins.plugin_utils.ansible_glue import pauses


def test_only_a_wait_for_workers_takes_the_whole_pause(monkeypatch):
    monkeypatch.setattr(constants, "DEFAULT_INTERNAL_POLL_INTERVAL", 0.02)
    monkeypatch.setattr(StrategyBase, "_process_pending_results", lambda strategy: strategy.results)
    pauses.shorten()
    for pending, results, pause in ((0, [], 0.001), (1, [], 0.02), (1, ["one"], 0.001), (2, [], 0.02)):
        strategy = SimpleNamespace(_pending_results=pending, results=results)
        assert StrategyBase._process_pending_results(strategy) == results
        assert pause == constants.DEFAULT_INTERNAL_POLL_INTERVAL
