import pytest
from samples import speckled

from unspeckle import Despeckler
from unspeckle.engines.runtimes import loops
from unspeckle.engines.runtimes.memory import estimator
from unspeckle.stream.budget.trials import Trial


@pytest.mark.parametrize(
    ("engine", "module", "loop"), [("prssd", estimator, "recall"), ("prssd-fast", loops, "steady")]
)
def test_a_trial_times_the_use_of_the_past_and_leaves_the_cine_alone(monkeypatch, engine, module, loop):
    despeckle, frames = Despeckler(engine, "openvino"), [speckled() + noise for noise in range(3)]
    cine, steadied, steady = despeckle.cine(), [], getattr(module, loop)
    cine.step(frames[0])
    monkeypatch.setattr(module, loop, lambda *arguments: steadied.append(steady(*arguments)))
    assert Trial(cine, frames[0], None, None).step_ms(despeckle) > 0
    assert steadied
    assert (cine.step(frames[1]).pixels == list(despeckle.video(frames))[1]).all()
