"""Walks a function once, statement by statement, with symbols for what is not known until it runs.

Helpers are entered, both sides of a branch are taken and merged, and a loop's body is walked once, with a symbol for
each variable that the loop changes. The walk is built up in layers: `state`, `declarations`, `operations`, `calls` and
`statements`.
"""

from analyzers.cuda.behaviour import Behaviour
from analyzers.cuda.launches import Configuration
from analyzers.cuda.unit import Function, Unit
from analyzers.cuda.walking.statements import Statements


def walk(unit: Unit, function: Function, configuration: Configuration, lanes: int) -> Behaviour:
    behaviour = Behaviour(unit, function, configuration)
    Statements(behaviour, lanes).start()
    return behaviour
