"""The quick part of the suite: a kill on each side, and several lesser faults at once."""

from tests.support.damage import DAMAGE, NOISE, OF_GENERATION, damage, leave_dead_locks, start_up_file
from tests.support.faults import Trial
from tests.support.lab import ROOT
from tests.support.strikes import CONDA, CONTROLLER_KILLS, HOST_KILLS, KILLED, MODELS, WHEELS, Point, chance, hold


def test_kills_damage_dead_locks_and_a_noisy_shell(server, tmp_path):
    draw = chance("quick")
    with Trial(tmp_path, ROOT, server) as trial:
        trial.edit_stack()
        trial.ticks["upgrade"] = trial.apply_undisturbed()
        trial.start_upgrade()
        damage(server, ROOT, OF_GENERATION, draw.choice([*DAMAGE]), draw)
        leave_dead_locks(server, ROOT)
        with start_up_file(server, NOISE):
            trial.assert_unharmed(trial.struck([(Point(CONDA, draw.random() / 2), hold)], CONTROLLER_KILLS["all"]))
            point = Point(draw.choice([MODELS, WHEELS]), draw.random() / 2)
            trial.judge(trial.struck([(point, HOST_KILLS["module"])]), KILLED)
