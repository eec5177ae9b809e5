# SPDX-License-Identifier: GPL-2.0-only
"""A second implementation of Documentation/key-protocol.md, for either end.

It follows that page and shares nothing with the module but the numbers of the
reasons. It runs on the host, and rds-fakepeer carries its bytes in a guest.
"""

import hashlib
import hmac
import ipaddress
import itertools
import os
import re
import struct
import time
from collections import deque

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import x25519
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from diag import tool
from rig import ROOT

NATIVE_PORT, V3_PORT = 18640, 18634
MAGIC = 0x52444942
F_GRANTS, F_LANES, F_KEY = 1, 2, 8
CONTROL, DATA = 0, 1
T_DATA, T_CREDIT, T_HELLO, T_BYE, T_PROBE, T_ANSWER = range(1, 7)
ACK_NOW = 1
FETCH, READ_DATA, WRITE_DATA = 1, 2, 3
REFUSAL, CONFIRM = bytes([3, 0, 0, 0]), bytes([4, 0, 0, 0])
LEAST_RENEWAL, MOST_RENEWAL = 64, 1 << 26
TAG = 16
REASONS = re.findall(r"(?m)^RDSIB_REASON\(\w+, (\w+)\)",
                     (ROOT / "net_rds_ib/lib/reason_list.h").read_text())

REQUEST = struct.Struct(">IBBBBIBBBB8s16s16s")
REPLY = struct.Struct(">IB3xIBBBx")
REJECT = struct.Struct(">IBBBx")
OPENING = struct.Struct(">BB2xI32s")    # of an OFFER and of an ANSWER
HEADER = struct.Struct(">BBBxI")
DATA_HEADER = struct.Struct(">QIIQIBBBB")
RECORD = struct.Struct(">HHHHII")
PART = struct.Struct(">QIBB2xIIQII24x")
RESULT = struct.Struct(">QQB7x")
PIECE = struct.Struct(">QIHBx")

# What the relay posts for each connection.
RECEIVES, BUFFER_SHIFT = 16, 11
WINDOW = 1 << 20
OWN_PORT = 4999
PATIENCE = 20


def mac(key, data):
    return hmac.digest(key, data, "sha256")


def expand(secret, label, context=b"", size=32):
    label = b"rds_ib " + label.encode()
    info = (struct.pack(">HB", size, len(label)) + label
            + bytes([len(context)]) + context)
    return HKDFExpand(hashes.SHA256(), size, info).derive(secret)


def digest(data):
    return hashlib.sha256(data).digest()


def wire_address(address):
    return ipaddress.IPv6Address(f"::ffff:{address}").packed


def unchanged(_step, message):
    return message


class Key:
    def __init__(self, secret=None):
        secret = secret or os.urandom(32)
        self.text = f"rds_ib-key-1:{secret.hex()}\n"
        self.early = mac(bytes(32), secret)
        self.fingerprint = expand(self.early, "fingerprint", size=8)

    def binder(self, transcript):
        return mac(expand(self.early, "binder"), digest(transcript))


class Share:
    """One end's half of X25519."""

    def __init__(self):
        self._private = x25519.X25519PrivateKey.generate()
        self.public = self._private.public_key().public_bytes(
            serialization.Encoding.Raw, serialization.PublicFormat.Raw)

    def shared(self, other):
        return self._private.exchange(
            x25519.X25519PublicKey.from_public_bytes(other))


class WeakShare:
    """A point of small order, with which every result is zero."""

    def __init__(self, point):
        self.public = point.to_bytes(32, "little")

    def shared(self, _other):
        return bytes(32)


class Direction:
    """The traffic keys of one direction of one connection."""

    def __init__(self, secret, renewal):
        self.renewal = renewal
        self.renewals = 0
        self._use(secret)

    def _use(self, secret):
        self._secret = secret
        self._cipher = AESGCM(expand(secret, "key"))
        self._iv = int.from_bytes(expand(secret, "iv", size=12), "big")
        self._frames = self._counted = 0

    def renew(self):
        self._use(expand(self._secret, "next"))
        self.renewals += 1

    def _apply(self, operation, data, length):
        nonce = (self._iv ^ self._frames).to_bytes(12, "big")
        result = operation(nonce, data, None)
        self._frames += 1
        self._counted += length + 32
        if self._counted >= self.renewal * 1024:
            self.renew()
        return result

    def seal(self, frame):
        return self._apply(self._cipher.encrypt, frame, len(frame))

    def open(self, sealed):
        return self._apply(self._cipher.decrypt, sealed, len(sealed) - TAG)


class Relay:
    """rds-fakepeer on own, which reaches only peer."""

    def __init__(self, own, peer):
        self.own = wire_address(own.address())
        self.peer = wire_address(peer.address())
        self._process = own.start([tool("rds-fakepeer"), own.address(),
                                   peer.address(), "relay"])
        self._numbers = itertools.count(2, 2)
        self._connections = {}
        self._ports = set()
        self.requests = deque()

    def tell(self, *words):
        self._process.tell(*words)

    def listen(self, port):
        self.tell("listen", port)
        self.wait(lambda: port in self._ports)

    def dial(self, request, port=NATIVE_PORT):
        connection = self._add(next(self._numbers), port, request)
        self.tell("dial", connection.number, port, request.hex())
        return connection

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            line = self._process.readline(max(deadline - time.monotonic(), 0))
            self._take(*line.split(" "))

    def _add(self, number, port, request):
        self._connections[number] = Connection(self, number, port, request)
        return self._connections[number]

    def _take(self, event, number, *words):
        if event == "listening":
            self._ports.add(int(number))
        elif event == "request":
            request = bytes.fromhex(words[1])[:REQUEST.size]
            self.requests.append(
                self._add(int(number), int(words[0]), request))
        else:
            self._connections[int(number)].take(
                event, bytes.fromhex("".join(words)))


class Connection:
    """Bytes only. It remembers all that it has carried."""

    def __init__(self, relay, number, port, request):
        self.relay, self.number, self.port = relay, number, port
        self.request = request
        self.reply = self.reject = None
        self.ended = False
        self.inbox = deque()
        self.sent, self.received = [], []

    def take(self, event, data):
        if event == "connected":
            self.reply = data[:REPLY.size]
        elif event == "frame":
            self.inbox.append(data)
            self.received.append(data)
        else:
            self.ended = True
            self.reject = data

    def await_reply(self):
        """None after a reject."""
        self.relay.wait(lambda: self.reply is not None or self.ended)
        return self.reply

    def reason(self):
        """Of the connect reject, if there was one."""
        body = self.reject[4 * (self.port == V3_PORT):][:REJECT.size]
        if self.reply is None and body[:4] == MAGIC.to_bytes(4, "big"):
            return REASONS[REJECT.unpack(body)[3]]
        return None

    def accept(self, reply):
        self.relay.tell("accept", self.number, reply.hex())

    def refuse(self, reason):
        reject = REJECT.pack(MAGIC, 1, 1, REASONS.index(reason))
        self.relay.tell("reject", self.number, reject.hex())
        self.ended = True

    def send(self, message):
        self.sent.append(message)
        self.relay.tell("send", self.number, message.hex())

    def receive(self):
        """None once the connection has ended."""
        self.relay.wait(lambda: self.inbox or self.ended)
        return self.inbox.popleft() if self.inbox else None

    def await_end(self):
        self.relay.wait(lambda: self.ended)

    def close(self):
        self.relay.tell("close", self.number)
        self.ended = True


class Endpoint:
    """One end of an exchange, and then the credits and keys of its frames.

    wire(step, message) plays the network. It returns what arrives in place of
    the message: other bytes, or a list of several messages or none. The step
    "plain confirm" or "plain verdict" is that message before it is sealed, and
    "addresses" is the path's addresses as the dialer sees them.
    """

    def __init__(self, relay, keys, wire=unchanged, share=None,
                 renewal=1 << 20):
        self.relay, self.keys, self.wire = relay, keys, wire
        self.share, self.renewal = share or Share(), renewal
        self.connection = self.sealer = self.opener = None
        self.held, self.owed = 0, RECEIVES

    def _put(self, step, message):
        arriving = self.wire(step, message)
        for each in arriving if isinstance(arriving, list) else [arriving]:
            self.connection.send(each)

    def _derive(self, key, other_share, transcript):
        """finished, and the traffic secrets of the dialer and the acceptor."""
        secret = mac(expand(key.early, "derived"),
                     self.share.shared(other_share))
        context = digest(transcript)
        return (mac(expand(secret, "finished"), context),
                expand(secret, "dialer", context),
                expand(secret, "acceptor", context))

    def can_send(self):
        return self.held > (not self.owed)

    def plain(self, kind, body=b"", flags=0):
        """A frame, which spends a credit and gives those that are owed."""
        assert self.can_send()
        header = HEADER.pack(kind, flags, self.owed, 0)
        self.held, self.owed = self.held - 1, 0
        return header + body

    def send(self, kind, body=b"", flags=0):
        self.connection.send(self.sealer.seal(self.plain(kind, body, flags)))

    def frames(self):
        """(type, body) of each frame that has arrived."""
        while self.connection.inbox:
            frame = self.opener.open(self.connection.inbox.popleft())
            kind, _, credits, _ = HEADER.unpack_from(frame)
            self.held += credits
            self.owed += 1
            yield kind, frame[HEADER.size:]


class Dialer(Endpoint):
    def dial(self, kind=CONTROL, tos=0, attempt=None, features=F_KEY):
        self._request = REQUEST.pack(
            MAGIC, 1, 1, kind, tos, features, BUFFER_SHIFT, BUFFER_SHIFT, 0, 0,
            attempt or os.urandom(8), self.relay.own, self.relay.peer)
        self.connection = self.relay.dial(self.wire("request", self._request))
        return self

    def offer(self):
        """Returns whether the request was accepted."""
        if not (reply := self.connection.await_reply()):
            return False
        self.features, *_, self.held = REPLY.unpack(reply)[2:]
        before = (self._request + self.wire("reply", reply)
                  + self.wire("addresses", self.relay.own + self.relay.peer))
        offer = OPENING.pack(1, len(self.keys), self.renewal,
                             self.share.public)
        offer += b"".join(key.fingerprint
                          for key in self.keys).ljust(32, b"\0")
        offer += b"".join(key.binder(before + offer)
                          for key in self.keys).ljust(128, b"\0")
        self._transcript = before + offer
        self._put("offer", offer)
        return True

    def confirm(self):
        """Returns whether an ANSWER came. Confirms even one that is wrong."""
        answer = self.connection.receive()
        if answer in (None, REFUSAL):
            return False
        assert (answer[0], len(answer)) == (2, 72)
        answer = self.wire("answer", answer)
        _, self.place, renewal, share = OPENING.unpack_from(answer)
        finished, ours, theirs = self._derive(
            self.keys[self.place], share, self._transcript + answer[:40])
        self.proven = answer[40:] == finished
        self.sealer = Direction(ours, self.renewal)
        self.opener = Direction(theirs, renewal)
        self._put("confirm",
                  self.sealer.seal(self.wire("plain confirm", CONFIRM)))
        return True

    def verdict(self):
        """The reason in the VERDICT, or None if that accepts."""
        sealed = self.connection.receive()
        assert sealed and self.proven
        verdict = self.opener.open(sealed)
        assert verdict == bytes([5, verdict[1], 0, 0])
        return REASONS[verdict[1]] if verdict[1] else None


class Acceptor(Endpoint):
    def accept(self, connection, features=F_KEY):
        self.connection = connection
        reply = REPLY.pack(MAGIC, 1, features, BUFFER_SHIFT, BUFFER_SHIFT,
                           RECEIVES)
        self.owed = 0
        self._transcript = (connection.request + reply
                            + self.relay.peer + self.relay.own)
        connection.accept(self.wire("reply", reply))
        return self

    def answer(self):
        """Returns whether an OFFER came. Answers even one that is wrong."""
        if not (offer := self.connection.receive()):
            return False
        assert (offer[0], len(offer)) == (1, 200)
        offer = self.wire("offer", offer)
        _, count, renewal, share = OPENING.unpack_from(offer)
        key, = self.keys
        offered = [offer[40 + 8 * n:][:8] for n in range(count)]
        place = (offered.index(key.fingerprint)
                 if key.fingerprint in offered else 0)
        self.bound = (offer[72 + 32 * place:][:32]
                      == key.binder(self._transcript + offer[:72]))
        answer = OPENING.pack(2, place, self.renewal, self.share.public)
        finished, theirs, ours = self._derive(
            key, share, self._transcript + offer + answer)
        self.sealer = Direction(ours, self.renewal)
        self.opener = Direction(theirs, renewal)
        self._put("answer", answer + finished)
        return True

    def decide(self, reason=None):
        """Returns whether a CONFIRM came."""
        if not (sealed := self.connection.receive()):
            return False
        sealed = self.wire("confirm", sealed)
        assert self.bound and self.opener.open(sealed) == CONFIRM
        verdict = bytes([5, REASONS.index(reason) if reason else 0, 0, 0])
        self._put("verdict",
                  self.sealer.seal(self.wire("plain verdict", verdict)))
        return True


class Path:
    """A new session on two proven endpoints. It sends no fragments."""

    def __init__(self, control, data):
        self.control, self.data = control, data
        self.relay = control.relay
        self.id, self.peer_id = os.urandom(8), None
        self.bye = None
        self.heard_data = False
        self.sent = self.acknowledged = 0
        self.datagrams = []     # (source port, payload)
        self.pieces = []        # (id, at, kind, data)
        self.results = []       # (id, value, refused)
        self._partial = b""

    @classmethod
    def dial(cls, relay, keys, **options):
        attempt = os.urandom(8)
        ends = [Dialer(relay, keys, **options).dial(kind, attempt=attempt)
                for kind in (CONTROL, DATA)]
        assert all(end.offer() for end in ends)
        assert all(end.confirm() for end in ends)
        assert [end.verdict() for end in ends] == [None, None]
        path = cls(*ends)
        path.hello()
        path.wait(lambda: path.peer_id)
        path.data.send(T_DATA, path.data_body())
        path.wait(lambda: path.heard_data)
        return path

    @classmethod
    def accept(cls, requests, key, **options):
        ends = [Acceptor(request.relay, [key], **options).accept(request)
                for request in requests]
        assert all(end.answer() for end in ends)
        assert all(end.decide() for end in ends)
        path = cls(*ends)
        path.wait(lambda: path.peer_id)
        path.hello()
        path.wait(lambda: path.heard_data)
        path.data.send(T_DATA, path.data_body())
        return path

    def hello(self):
        self.control.send(T_HELLO, self.id + (self.peer_id or bytes(8))
                          + struct.pack(">QII", 0, WINDOW, 0))

    def data_body(self, rest=b"", parts=0, results=0, grants=0, pieces=0):
        return DATA_HEADER.pack(len(self.datagrams), WINDOW, 0, self.sent, 1,
                                parts, results, grants, pieces) + rest

    def frame(self, rest=b"", **counts):
        """A DATA frame, not yet sealed. Waits for a credit."""
        self.wait(self.data.can_send)
        return self.data.plain(T_DATA, self.data_body(rest, **counts), ACK_NOW)

    def datagram(self, port, payload):
        """The same, with the next datagram."""
        frame = self.frame(RECORD.pack(OWN_PORT, port, 0, len(payload),
                                       len(payload), 0) + payload)
        self.sent += 1
        return frame

    def send(self, frame):
        self.data.connection.send(self.data.sealer.seal(frame))

    def ask(self, port, *payloads):
        """Sends datagrams, and returns as many that come from that port."""
        start = len(self.datagrams)
        for payload in payloads:
            self.send(self.datagram(port, payload))
        self.wait(lambda: len(self.datagrams) == start + len(payloads)
                  and self.acknowledged == self.sent)
        assert {source for source, _ in self.datagrams[start:]} == {port}
        return [payload for _, payload in self.datagrams[start:]]

    def wait(self, condition):
        def done():
            self._serve()
            return condition() or self._ended(any)

        self.relay.wait(done)
        assert condition(), f"the path has ended, with the goodbye {self.bye}"

    def await_end(self):
        """Sends nothing more. Returns the reason in the goodbye, if any."""
        self.relay.wait(lambda: self._ended(all))
        for kind, body in self.control.frames():
            self._take_control(kind, body)
        return self.bye

    def close(self):
        self.wait(self.control.can_send)
        self.control.send(T_BYE, struct.pack("B7x", REASONS.index("closing")))
        self.await_end()

    def _ended(self, which):
        return which(end.connection.ended for end in (self.control, self.data))

    def _serve(self):
        for kind, body in self.control.frames():
            self._take_control(kind, body)
            if kind == T_PROBE and self.control.can_send():
                self.control.send(T_ANSWER, body[:8])
        if self.control.owed >= RECEIVES // 2 and self.control.can_send():
            self.control.send(T_CREDIT)
        had = len(self.datagrams)
        for kind, body in self.data.frames():
            assert kind == T_DATA
            self._take_data(body)
        if self.heard_data and self.data.can_send() and (
                len(self.datagrams) > had or self.data.owed >= RECEIVES // 2):
            self.data.send(T_DATA, self.data_body())

    def _take_control(self, kind, body):
        if kind == T_HELLO:
            self.peer_id = body[:8]
        elif kind == T_BYE:
            self.bye = REASONS[body[0]]

    def _take_data(self, body):
        (self.acknowledged, _, _, number, _,
         parts, results, grants, pieces) = DATA_HEADER.unpack_from(body)
        assert not parts and not grants
        self.heard_data = True
        rest = body[DATA_HEADER.size:]
        for _ in range(pieces):
            part, at, length, kind = PIECE.unpack_from(rest)
            self.pieces.append((part, at, kind, rest[PIECE.size:][:length]))
            rest = rest[PIECE.size + length:]
        for _ in range(results):
            self.results.append(RESULT.unpack_from(rest))
            rest = rest[RESULT.size:]
        assert not rest or number == len(self.datagrams)
        while rest:
            source, _, flags, length, total, at = RECORD.unpack_from(rest)
            assert (flags, at) == (0, len(self._partial))
            self._partial += rest[RECORD.size:][:length]
            rest = rest[RECORD.size + length:]
            if at + length == total:
                self.datagrams.append((source, self._partial))
                self._partial = b""
