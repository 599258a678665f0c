"""Long short-term memory (Hochreiter and Schmidhuber, 1997): gates decide what a cell retains."""

from nextclose.neural.kinds import fit_and_predict, recurrent
from nextclose.neural.settings import RecurrentSettings


class Settings(RecurrentSettings):
    """The keys that all recurrent networks share. Add any for this kind alone here."""


build = recurrent("LSTM")
fit, predict = fit_and_predict(build)
