"""Pocket and Phonon: a flow language model and a Mimi decoder, batched across callers step by step."""

from antiphon.engine.scheduling.stages import Step
from antiphon.models.catalog import VoiceModelSpec
from antiphon.models.common import cpu
from antiphon.models.family import TtsFamily
from antiphon.models.host import Host
from antiphon.models.tts.pocket import checkpoint, scripted
from antiphon.models.tts.pocket.checkpoint import Checkpoint
from antiphon.models.tts.pocket.sizing import Sizing
from antiphon.models.tts.pocket.synthesiser import FlowSynthesiser


def read(spec: VoiceModelSpec, host: Host) -> Checkpoint:
    files = host.files(spec)
    named = {name.rpartition("/")[2]: path for name, path in files.items()}
    weights, tokenizer = named["model.safetensors"], named["tokenizer.json"]
    voices = {voice: files[spec.voice_files[voice]] for voice in spec.voices}
    if spec.provider == "pocket":
        return checkpoint.read_pocket(weights, tokenizer, voices)
    return checkpoint.read_phonon(named["config.json"], weights, tokenizer, voices)


def load(spec: VoiceModelSpec, host: Host) -> FlowSynthesiser:
    if spec.speeds != (1, 1):
        import av  # noqa: F401 (for the tempo filter, whose first caller would otherwise wait for it)
    return _warm(spec, host, read(spec, host))


def seeded(spec: VoiceModelSpec, host: Host) -> FlowSynthesiser:
    """For timing only: the real shapes with random weights, and noise of a realistic length."""
    return _warm(spec, host, scripted.checkpoint(spec.provider, spec.voices))


def _warm(spec: VoiceModelSpec, host: Host, source: Checkpoint) -> FlowSynthesiser:
    model = FlowSynthesiser(spec.provider, source, Sizing.for_host(spec.id, source.config, host))
    work = model.speak("Hello.", spec.voices[0], 1.0)
    step = next(work)
    assert isinstance(step, Step)
    step.stage.launch([step.input])()
    work.close()
    if host.device == "cpu":
        cpu.use_huge_pages()
    return model


FAMILY = TtsFamily(load, seeded)
