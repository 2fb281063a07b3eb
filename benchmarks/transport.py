"""The age of 640×480 frames over one hop, beside imagezmq and plain PUB/SUB."""

import multiprocessing
import time

import imagezmq
import numpy as np
import zmq
from running import free_port

from unspeckle import Publisher
from unspeckle.stream.links.client import FrameClient

FPS, SECONDS = 60, 4


def sender(kind, address):
    if kind == "unspeckle":
        return Publisher(address).send
    if kind == "PUB/SUB":
        socket = zmq.Context.instance().socket(zmq.PUB)
        socket.bind(address)
        return socket.send
    peer = imagezmq.ImageSender(address, REQ_REP="REQ" in kind)
    return lambda frame: peer.send_image("", frame)


def receiver(kind, address):
    if kind == "unspeckle":
        subscriber = FrameClient(address)
        return lambda: next(got for got in iter(subscriber.receive, 0) if got).frame.pixels
    if kind == "PUB/SUB":
        socket = zmq.Context.instance().socket(zmq.SUB)
        socket.subscribe(b"")
        socket.connect(address)
        return lambda: socket.recv(copy=False).buffer
    hub = imagezmq.ImageHub(address, REQ_REP="REQ" in kind)
    return lambda: (hub.recv_image()[1], "REQ" in kind and hub.send_reply())[0]


def scan(kind, address):
    send, due = sender(kind, address), time.monotonic() + 0.5
    while True:  # a scanner keeps its pace, so a blocked sender's frames age
        time.sleep(max(0, (due := due + 1 / FPS) - time.monotonic()))
        frame = np.zeros((480, 640), np.uint8)
        frame.view(np.float64)[0, 0] = due
        send(frame)


def ages():
    yield "Transport", "Idle consumer", "Consumer three times too slow, over 4 s"
    for kind in ("unspeckle", "PUB/SUB", "imagezmq PUB/SUB", "imagezmq REQ/REP"):
        medians = []
        for work_s in (0, 3 / FPS):
            address, ages_ms = f"tcp://127.0.0.1:{free_port()}", []
            scanner = multiprocessing.get_context("spawn").Process(target=scan, args=(kind, address))
            scanner.start()
            receive = receiver(kind, address)
            receive()
            ends = time.monotonic() + SECONDS
            while time.monotonic() < ends:
                due = np.frombuffer(receive(), np.float64)[0]
                ages_ms.append(1000 * (time.monotonic() - due))
                time.sleep(work_s)
            scanner.kill()
            medians.append(f"{np.median(ages_ms):,.1f} ms")
        yield kind, *medians
