// Runs the packed server client against a real server, and prints the voice list.

import assert from "node:assert/strict";
import { type SessionTicket, Voxwoven, VoxwovenError } from "@antiphon/sdk";
import { VoiceClient } from "@antiphon/sdk/browser";
import { STT_MODELS, TTS_MODELS, type TtsVoice } from "@antiphon/sdk/voices";

const { ANTIPHON_URL: origin = "", ANTIPHON_API_KEY: apiKey = "" } = process.env;
const voice = new Voxwoven({ apiKey, baseUrl: `${origin}/` });
const refusal =
  (status: number, message = /./) =>
  (error: unknown) =>
    error instanceof VoxwovenError && error.status === status && message.test(error.message);

// Not `as const`: a config whose strings have widened must still type-check.
const config = { instructions: "Be brief.", tts: { provider: "piper" }, llm: { provider: "openrouter" } };
assert.deepEqual(await voice.saveAgent("helper", config), { id: "helper", version: 1, latest: 1 });
assert.equal((await voice.request<{ version: number }>("/v1/agents/helper")).version, 1);
await assert.rejects(voice.saveAgent("helper", { instructions: "" }), refusal(400, /instructions/));
await voice.saveAgent("listener", { instructions: "Listen.", language: "en-GB", stt: { keyterms: ["Eliquis"] } });
const { config: saved } = await voice.request("/v1/agents/listener");
assert.deepEqual([saved.language, saved.stt.keyterms], ["en-GB", ["Eliquis"]]);

const ticket: SessionTicket = await voice.createSession({
  subject: "one",
  origin,
  agent: "helper",
  version: 1,
});
await assert.rejects(voice.endSession(ticket.id, "another"), VoxwovenError);
assert.deepEqual(await voice.endSession(ticket.id, "one"), { ok: true });
await voice.endSession((await voice.createSession({ subject: "one", origin, config })).id);
await assert.rejects(voice.verifyTool("forged", "one"), refusal(400));

const key = await voice.request("/v1/keys", { scopes: ["usage:read"] });
await assert.rejects(voice.endSession(`../keys/${key.id}`), VoxwovenError);
const reader = new Voxwoven({ apiKey: key.key, baseUrl: origin });
await assert.rejects(reader.speech({ text: "Hi." }), refusal(403));
await voice.request(`/v1/keys/${key.id}`, undefined, "DELETE");
await assert.rejects(reader.request("/v1/usage"), refusal(401));

const speech = await voice.speech({ text: "Hello.", voice: "ljspeech" satisfies TtsVoice, format: "wav" });
assert.equal(Buffer.from(await speech.arrayBuffer()).toString("latin1", 0, 4), "RIFF");

const behindProxy = new Voxwoven({
  apiKey,
  fetch: async () => new Response("<h1>Bad gateway", { status: 502 }),
});
await assert.rejects(behindProxy.request("/v1/usage"), refusal(502, /502/));
await assert.rejects(behindProxy.request("v1/usage"), TypeError);
assert.throws(() => new Voxwoven({ apiKey: "" }), /apiKey/);

// @ts-expect-error: there is no such voice
"nobody" satisfies TtsVoice;
// @ts-expect-error: the callbacks are required. This also shows that server-side rendering can import it.
new VoiceClient({});

console.log(JSON.stringify({ TTS_MODELS, STT_MODELS }));
