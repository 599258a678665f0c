"""The gated recurrent unit (Cho et al., 2014): like an LSTM, with two gates and one state."""

from nextclose.neural.kinds import fit_and_predict, recurrent
from nextclose.neural.settings import RecurrentSettings


class Settings(RecurrentSettings):
    """The keys that all recurrent networks share. Add any for this kind alone here."""


build = recurrent("GRU")
fit, predict = fit_and_predict(build)
