"""Shows the filtered feed in a window of your own, with a slider for the strength.

Run it before or after: unspeckle live --to tcp://127.0.0.1:5557
"""

import sys
import time
import tkinter

from PIL import Image, ImageTk

from unspeckle import Subscriber

NO_SIGNAL_AFTER_S = 0.5

with Subscriber(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5557") as feed:
    window = tkinter.Tk()
    window.protocol("WM_DELETE_WINDOW", feed.close)
    screen = tkinter.Label(window, compound="bottom")
    screen.pack()
    slider = tkinter.Scale(window, label="Strength", to=1, resolution=0.05, orient="horizontal")
    slider.set(0.7)
    slider.bind("<ButtonRelease>", lambda _: feed.choose(strength=slider.get()))
    slider.pack(fill="x")

    shown_at = 0.0
    while not feed.has_ended:
        if frame := feed.receive(timeout_s=0.05):
            picture = ImageTk.PhotoImage(Image.fromarray(frame.pixels))
            screen.configure(image=picture, text=f"{frame.engine} at {frame.strength:g}, {frame.latency_ms:.0f} ms")
            shown_at = time.monotonic()
        elif time.monotonic() - shown_at > NO_SIGNAL_AFTER_S:
            screen.configure(image="", text="NO SIGNAL")  # an old picture must not pass as live
        window.update()
