"""The plain recurrent network (Elman, 1990): no gates, so old steps fade quickly."""

from nextclose.neural.kinds import fit_and_predict, recurrent
from nextclose.neural.settings import RecurrentSettings


class Settings(RecurrentSettings):
    """The keys that all recurrent networks share. Add any for this kind alone here."""


build = recurrent("SimpleRNN")
fit, predict = fit_and_predict(build)
