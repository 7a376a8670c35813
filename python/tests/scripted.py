"""What the tests that play the gateway share."""

import json


def messages_in(data):
    """Return the messages in whole frames."""
    messages = []
    while data:
        end = 4 + int.from_bytes(data[:4], "big")
        messages.append(json.loads(data[4:end]))
        data = data[end:]
    return messages
