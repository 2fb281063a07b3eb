from samples import speckled

from unspeckle import Despeckler
from unspeckle.engines.runtimes import loops
from unspeckle.stream.budget.trials import Trial


def test_a_trial_times_the_temporal_stage_and_leaves_the_cine_alone(monkeypatch):
    despeckle, frames = Despeckler(runtime="openvino"), [speckled() + noise for noise in range(3)]
    cine, steadied, steady = despeckle.cine(), [], loops.steady
    cine.step(frames[0])
    monkeypatch.setattr(loops, "steady", lambda *arguments: steadied.append(steady(*arguments)))
    assert Trial(cine, frames[0], None, None).step_ms(despeckle) > 0
    assert steadied
    assert (cine.step(frames[1]).pixels == list(despeckle.video(frames))[1]).all()
