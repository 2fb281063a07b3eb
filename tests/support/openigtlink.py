"""A second opinion on the messages that we send."""

import pyigtl

HEADER_BYTES = 58


def read_by_pyigtl(packed):
    header = pyigtl.MessageBase.parse_header(packed[:HEADER_BYTES])
    message = pyigtl.MessageBase.create_message(header["message_type"])
    message.unpack(header, packed[HEADER_BYTES:])
    return message
