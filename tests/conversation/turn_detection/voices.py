"""What callers say and do in the tests of turn taking, as PCM16 at LISTEN_RATE."""

import hashlib

import numpy as np
import soxr

from antiphon import audio
from antiphon.audio import LISTEN_RATE, SPEAK_RATE
from antiphon.models import catalog
from antiphon.models.text import Script
from tests import support

STEP = LISTEN_RATE // 100
MONTHS = (
    "January, February, March, April, May, June, July, August, September, October, November, December. "
    "Those are the months of the year, in order, and each of them has about thirty days."
)


def say(text, voice="af_heart"):
    """In one breath, with no silence at either end. Kept on disk, since making it is slow."""
    chosen = catalog.choose_voice(list(catalog.VOICE_MODELS), voice=voice, speed=1.0)
    name = hashlib.sha256(repr((text, voice, None)).encode()).hexdigest()[:16]
    file = support.CACHE_DIR / "test-phrases" / f"{name}.npy"
    if not file.exists():
        script = Script(chosen, live=False)
        phonemes = " ".join(piece.phonemes for piece in script.feed(text) + script.finish())
        ((chunks, _),) = support.run_together([support.model(chosen.spec.id).speak(phonemes, voice, 1.0)])
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, trimmed(soxr.resample(np.concatenate(chunks), SPEAK_RATE, LISTEN_RATE)))
    return np.load(file)


def levels(pcm):
    """RMS of each 10 ms."""
    return audio.to_samples(pcm[: len(pcm) // STEP * STEP]).reshape(-1, STEP).std(axis=1)


def above_rumble(pcm):
    spectrum = np.fft.rfft(audio.to_samples(pcm)) * (np.fft.rfftfreq(len(pcm), 1 / LISTEN_RATE) > 200)
    return audio.to_pcm(np.fft.irfft(spectrum, len(pcm)))


def bounds(pcm):
    """From the first to the last 30 ms that are within 25 dB of the loudest, and 10 dB above the quietest."""
    heard = np.convolve(levels(above_rumble(pcm)), np.ones(3) / 3, "same")
    loud = np.flatnonzero(heard > max(heard.max() / 18, min(3 * np.percentile(heard, 2), heard.max() / 6)))
    return int(loud[0] * STEP), int((loud[-1] + 1) * STEP)


def trimmed(pcm):
    return pcm[slice(*bounds(pcm))]


def hesitating(text, voice, seconds):
    """`text`, with the gap at its one comma made `seconds` long."""
    pcm = say(text, voice)
    heard = levels(pcm)
    expected = len(heard) * text.index(",") / len(text)
    near = np.abs(np.arange(len(heard)) - expected) < 60
    gap = STEP * np.where(near, np.convolve(heard, np.ones(12), "same"), np.inf)[15:-15].argmin() + 15 * STEP
    before, after = pcm[: bounds(pcm[:gap])[1]], pcm[gap + bounds(pcm[gap:])[0] :]
    return np.concatenate([before, np.zeros(round(seconds * LISTEN_RATE), np.int16), after])


def _resonate(source, formants):
    hz = np.fft.rfftfreq(len(source), 1 / LISTEN_RATE)
    response = sum(gain / (1 + 2j * (hz - centre) / width) for centre, width, gain in formants)
    sound = np.fft.irfft(np.fft.rfft(source) * response, len(source))
    return sound / np.abs(sound).max()


def cough(seed):
    """Two bursts of breath through an open throat, each with a rasp at its end."""
    random = np.random.default_rng(seed)
    time = np.arange(int(random.uniform(0.25, 0.4) * LISTEN_RATE)) / LISTEN_RATE
    formants = [(random.uniform(400, 700), 250, 1), (random.uniform(1200, 1800), 400, 0.6), (2600, 700, 0.3)]
    rasp = (random.random(len(time)) < 250 / LISTEN_RATE) * 8.0 * (time > 0.15)
    burst = _resonate(random.normal(size=len(time)) + rasp, formants) * np.exp(-time / 0.1)
    return audio.to_pcm(np.concatenate([0.7 * burst, np.zeros(LISTEN_RATE // 12), 0.5 * burst]))


def hum(seed):
    """ "Mm-hm" with the lips closed, which no voice model here can say: two notes, and a breath between."""
    random = np.random.default_rng(seed)
    share = np.linspace(0, 1, int(random.uniform(0.45, 0.7) * LISTEN_RATE))
    pitch = random.uniform(100, 210) * np.interp(share, [0, 0.4, 0.6, 1], [1, 0.95, 1.15, 1.35])
    phase = 2 * np.pi * np.cumsum(pitch) / LISTEN_RATE
    voicing = np.interp(share, [0, 0.06, 0.36, 0.45, 0.55, 0.9, 1], [0, 0.8, 0.8, 0.1, 1, 0.9, 0])
    source = sum(np.sin(k * phase) / k for k in range(1, 25)) * voicing + random.normal(0, 0.02, len(share))
    return audio.to_pcm(0.2 * _resonate(source, [(260, 110, 1), (1100, 250, 0.08), (2300, 300, 0.06)]))


def grunt(seed):
    """One or two notes with the tongue still and the lips open or closed: "uh-huh", "mm-hm", "hm", "ah"."""
    uniform = np.random.default_rng(seed).uniform
    share = np.linspace(0, 1, int(uniform(0.25, 0.65) * LISTEN_RATE))
    dip, width = uniform(0.3, 0.55), uniform(0.04, 0.14)
    marks = [0, uniform(0.01, 0.1), dip - width, dip, dip + width, uniform(0.7, 0.95), 1]
    first, between = uniform(0.4, 1), min(10 ** uniform(-2, 0.2), 1)
    voicing = np.interp(share, marks, [0, first, first, between, 1, uniform(0.4, 1), 0])
    tune = np.exp(
        np.interp(share, marks, uniform(-0.15, 0.15, 7).cumsum() + uniform(-0.2, 0.5) * np.array(marks))
    )
    pitch = np.exp(uniform(np.log(80), np.log(330))) * tune
    phase = 2 * np.pi * np.cumsum(pitch * uniform(0.9, 1.1, len(share))) / LISTEN_RATE
    tilt = uniform(0.3, 1.5)
    voice = sum(np.sin(k * phase) / k**tilt * (k * pitch < 7_500) for k in range(1, 60)) * voicing
    breath = 10 ** uniform(-2, -0.7) * voicing + 10 ** uniform(-1.5, 0.2) * np.exp(
        -(((share - dip) / width) ** 2)
    )
    closed = seed % 2
    centres = uniform(
        *([(220, 900, 2_000), (340, 1_700, 3_000)] if closed else [(500, 1_000, 2_300), (900, 1_700, 3_300)])
    )
    gains = 10 ** (uniform(-2, -0.5, 3) if closed else uniform(-0.9, 0, 3))
    formants = zip(centres, uniform(80, 300, 3), [1, *gains[1:]], strict=True)
    return audio.to_pcm(0.5 * _resonate(voice + breath * uniform(-1.7, 1.7, len(share)), formants))
