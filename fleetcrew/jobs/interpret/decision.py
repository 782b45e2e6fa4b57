"""Which rule answers a question."""

from collections.abc import Iterable
from itertools import chain

from fleetcrew.jobs.interpret import builtin, customization, scripted, typed
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.interpret.question import Question
from fleetcrew.jobs.request import Result
from fleetcrew.lua.pool import Pool


def answer(question: Question, customizations: Iterable[Customization], pool: Pool) -> Result:
    """The first script by name, or all of them for dependencies; else the built-in rule."""
    scripts = customization.answering(customizations, question.type, question.operation)
    if question.operation == "InterpretDependency":
        answers = [pool.use(scripted.answer, each, question) for each in scripts]
        listed = (one["dependencies"] for one in answers or [builtin.answer(question)])
        fields = {"dependencies": typed.in_order(chain.from_iterable(listed))}
    else:
        fields = (
            pool.use(scripted.answer, scripts[0], question) if scripts else builtin.answer(question)
        )
    interpreter = "customization" if scripts else "builtin"
    return {"operation": question.operation, "interpreter": interpreter, **fields}
