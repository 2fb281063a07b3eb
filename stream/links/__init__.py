"""The links between stages, and the only importer of zmq.

The consumer asks for the newest frame that it has not seen, so nothing ever queues.
"""
