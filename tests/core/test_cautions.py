import pickle

from mixdiag.core.cautions import Caution, Concern, concern_of, introduced


def test_a_caution_keeps_its_concern_when_introduced_or_sent_to_another_process():
    caution = pickle.loads(pickle.dumps(introduced("Prompt 3", Caution(Concern.CONVERGENCE, "Not finished."))))
    assert caution == "Prompt 3: Not finished."
    assert concern_of(caution) == Concern.CONVERGENCE
    assert concern_of("Not finished.") == Concern.OTHER
