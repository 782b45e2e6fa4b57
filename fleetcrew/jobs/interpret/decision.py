"""Which rule answers a question."""

from collections.abc import Iterable
from itertools import chain

from msgspec.structs import replace

from fleetcrew.jobs.interpret import builtin, customization, scripted, shipped, typed
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.interpret.question import Question
from fleetcrew.jobs.interpret.result import InterpretResult
from fleetcrew.lua.pool import Pool


def answer(
    question: Question, customizations: Iterable[Customization], pool: Pool
) -> InterpretResult:
    """The first script by name, or all for dependencies; else a shipped or built-in rule."""
    scripts = customization.answering(customizations, question.type, question.operation)
    scripts = scripts or shipped.answering(question.type, question.operation)
    if question.operation == "InterpretDependency":
        answers = [pool.use(scripted.answer, each, question) for each in scripts]
        answers = answers or [builtin.answer(question)]
        listed = chain.from_iterable(one.dependencies or () for one in answers)
        return replace(answers[0], dependencies=typed.in_order(listed))
    return pool.use(scripted.answer, scripts[0], question) if scripts else builtin.answer(question)
