"""A person's Signal session on the makers' SDK. Each line of stdin is a call, answered on stdout."""

import base64
import json
import sys

from agent_gateway_sdk import SignalPreKeyBundle, _SignalStore

AGENT = "agent"
store = _SignalStore("person")

CALLS = {
    "start": lambda bundle: store.process_prekey_bundle(AGENT, SignalPreKeyBundle(**bundle)),
    "encrypt": lambda text: base64.b64encode(store.encrypt(AGENT, text.encode())).decode(),
    "decrypt": lambda payload: store.decrypt(AGENT, base64.b64decode(payload)).decode(),
}

for line in sys.stdin:
    name, argument = json.loads(line)
    print(json.dumps(CALLS[name](argument)), flush=True)
