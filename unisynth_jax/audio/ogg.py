"""What libsndfile leaves undone in Ogg files: the channel order and a repeatable serial number."""

import os
import zlib
from pathlib import Path

_HEADER_BYTES = 27
_SERIAL, _CHECKSUM = slice(14, 18), slice(22, 26)
_MIRRORED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_CHANNEL_ORDERS = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}


def channel_order(channels: int) -> list[int]:
    """The WAV channel that each Ogg channel holds."""
    return _CHANNEL_ORDERS.get(channels, list(range(channels)))


def set_serial(path: Path, serial: int) -> None:
    """Replaces, in every page, the serial number that libsndfile took from the clock."""
    with path.open("r+b") as file:
        while page := bytearray(file.read(_HEADER_BYTES)):
            segment_sizes = file.read(page[-1])
            page += segment_sizes + file.read(sum(segment_sizes))
            page[_SERIAL] = serial.to_bytes(4, "little")
            page[_CHECKSUM] = bytes(4)
            page[_CHECKSUM] = _checksum(page)
            file.seek(-len(page), os.SEEK_CUR)
            file.write(page)


def _checksum(page: bytearray) -> bytes:
    """Ogg's CRC is zlib's with the bits mirrored and without its two inversions."""
    mirrored = zlib.crc32(page.translate(_MIRRORED_BYTES), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return mirrored.to_bytes(4, "big").translate(_MIRRORED_BYTES)
