"""One connection to the Rokoko driver, without its sockets: bytes in, samples and events out."""

from kinecho.control.interfaces import Traits
from kinecho.devices.rokoko import rcsp, rgmp
from kinecho.devices.rokoko.gloves import Glove
from kinecho.human.samples import SIDES, Action, Event, Sample

TRAITS = Traits(
    sides=SIDES, wrist=True, fingers="finger_sensors", max_age_s=0.1, repeats_mean_frozen=True, delay_s=0.014
)
BUTTONS = {"SinglePress": Action.CLUTCH, "DoublePress": Action.TAKE, "LongPress": Action.FAILURE}


class Link:
    """Both `feed` methods raise `ProtocolError` on garbage, after which the link is to be thrown away."""

    def __init__(self) -> None:
        self.commands = rcsp.Client()
        self.samples: list[Sample] = []
        self.events: list[Event] = []
        self.gloves: dict[int, Glove] = {}
        self._motion = rgmp.Decoder()

    def feed_motion(self, data: bytes, arrived_ns: int) -> None:
        for message in self._motion.feed(data):
            glove = self.gloves.get(message.device_id)
            if isinstance(message, rgmp.Data):
                if glove is not None and message.group == glove.group_index:
                    self.samples.append(glove.sample(message, arrived_ns))
                continue
            if glove is not None:  # Unplugged, or defined anew.
                del self.gloves[message.device_id]
                self.events.append(Event(Action.LINK_LOST, glove.side))
            if isinstance(message, rgmp.Disconnect):
                self.commands.forget(message.device_id)
            # A second glove for the same side is somebody else's, and must not take over.
            elif (glove := Glove.recognise(message)) and all(
                glove.side != other.side for other in self.gloves.values()
            ):
                self.gloves[message.device_id] = glove
                self.commands.subscribe(message.device_id)

    def feed_commands(self, data: bytes) -> None:
        for device_id, press in self.commands.feed(data):
            if device_id in self.gloves and press in BUTTONS:
                self.events.append(Event(BUTTONS[press], self.gloves[device_id].side))

    def take(self) -> tuple[list[Sample], list[Event]]:
        taken, self.samples, self.events = (self.samples, self.events), [], []
        return taken
