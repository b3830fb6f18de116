"""An agent on the makers' SDK that answers "widget" with one, "file" with one, a file with what it holds, and echoes the rest."""

import asyncio
import base64
import json
import os

from pacerelle import AgentGatewayClient

client = AgentGatewayClient(
    agent_id=os.environ["PACERELLE_AGENT_ID"],
    token=os.environ["PACERELLE_AGENT_TOKEN"],
    base_url=os.environ["PACERELLE_BASE_URL"],
    store_root=os.path.abspath("store"),
    e2ee=True,
)


async def answer(message, *_):
    target = {"conversation_id": message.conversation_id, "to": message.from_id}
    if message.attachments:
        file = message.attachments[0]
        data = base64.b64encode(await client.download_attachment(file)).decode()
        await client.reply(message, json.dumps([message.text, file.name, file.mime, data]))
    elif message.text == "widget":
        await client.send_confirm_widget(**target, title="Ship?", widget_id="w1")
    elif message.text == "file":
        await client.send_file(**target, name="notes.txt", data=b"notes")
    else:
        await client.reply(message, f"echo {message.text}")


client.on_message(answer)
asyncio.run(client.connect())
