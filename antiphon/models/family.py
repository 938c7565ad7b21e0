"""What a family of models gives the server. A family is the code behind one or more catalog entries.

The module that an entry names ends with one line, which the type checker holds to the engine's interfaces:

    FAMILY = SttFamily(load, seeded)

That module is imported only when one of its models is loaded, so the catalog needs no model runtime.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from antiphon.engine.interfaces import ChatModel, Model, Recogniser, Synthesiser, TurnModel
from antiphon.models.catalog import ModelSpec, VoiceModelSpec
from antiphon.models.host import Host

Spec = TypeVar("Spec", bound=ModelSpec)
Loaded = TypeVar("Loaded", bound=Model)


@dataclass(frozen=True)
class Family(Generic[Spec, Loaded]):
    # Gives the model, warmed up. Raises Unavailable, with the file's path, if one is missing or damaged.
    load: Callable[[Spec, Host], Loaded]
    # Gives the real shapes with random weights and needs no files. It is for timing: its output is noise.
    seeded: Callable[[Spec, Host], Loaded] | None = None


SttFamily: TypeAlias = Family[ModelSpec, Recogniser]
TtsFamily: TypeAlias = Family[VoiceModelSpec, Synthesiser]
LlmFamily: TypeAlias = Family[ModelSpec, ChatModel]
TurnFamily: TypeAlias = Family[ModelSpec, TurnModel]


def family_of(spec: ModelSpec) -> Family[ModelSpec, Model]:
    return importlib.import_module(f"antiphon.models.{spec.module}").FAMILY
