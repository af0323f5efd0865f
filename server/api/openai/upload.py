"""Reads a multipart upload as it comes, so that its file is never whole in memory."""

from collections.abc import AsyncIterator

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect, Request

from protocol.batches import MAX_FILE_BYTES
from server.api.bodies import parts_of
from server.errors import RequestError, invalid
from server.storage.files import PIECE_BYTES

_MOST_OTHER_BYTES = 64 * 1024  # headers, boundaries and fields
_MOST_NAME_CHARS = 255


class Upload:
    """`filename` and `fields` are complete once all of `pieces` has been read."""

    def __init__(self, request: Request) -> None:
        self.filename: str | None = None
        self.fields: dict[str, bytes] = {}
        self._request = request
        self._unwritten, self._file_bytes, self._ended = bytearray(), 0, False
        self._header, self._value, self._name = b"", b"", ""
        kind, options = parse_options_header(request.headers.get("content-type", ""))
        if kind != b"multipart/form-data" or not options.get(b"boundary"):
            raise invalid("Send multipart/form-data with the fields file and purpose.", "file")
        self._boundary = options[b"boundary"]
        if int(request.headers.get("content-length", 0)) > MAX_FILE_BYTES + _MOST_OTHER_BYTES:
            raise _too_large()

    async def pieces(self) -> AsyncIterator[bytes]:
        read_bytes = 0
        try:
            parser = self._parser()
            async for part in parts_of(self._request):
                parser.write(part)
                read_bytes += len(part)
                if self._file_bytes > MAX_FILE_BYTES:
                    raise _too_large()
                if read_bytes - self._file_bytes > _MOST_OTHER_BYTES:
                    raise invalid("Send the file in the field file, and little else.", "file")
                while len(self._unwritten) >= PIECE_BYTES:
                    yield bytes(self._unwritten[:PIECE_BYTES])
                    del self._unwritten[:PIECE_BYTES]
        except ClientDisconnect:
            pass
        except FormParserError:
            raise invalid("The upload is not valid multipart/form-data.", "file") from None
        if not self._ended:
            raise invalid("The upload was cut short, so send it again.", "file")
        if not self._file_bytes:
            raise invalid("The field file is missing or empty.", "file")
        if self._unwritten:
            yield bytes(self._unwritten)

    def _parser(self) -> MultipartParser:
        def on_header_field(data: bytes, start: int, end: int) -> None:
            self._header += data[start:end]

        def on_header_value(data: bytes, start: int, end: int) -> None:
            self._value += data[start:end]

        def on_part_data(data: bytes, start: int, end: int) -> None:
            if self._name == "file":
                self._unwritten += data[start:end]
                self._file_bytes += end - start
            else:
                self.fields[self._name] = self.fields.get(self._name, b"") + data[start:end]

        def on_part_end() -> None:
            self._name = ""

        def on_end() -> None:
            self._ended = True

        return MultipartParser(
            self._boundary,
            {
                "on_header_field": on_header_field,
                "on_header_value": on_header_value,
                "on_header_end": self._on_header_end,
                "on_part_data": on_part_data,
                "on_part_end": on_part_end,
                "on_end": on_end,
            },
        )

    def _on_header_end(self) -> None:
        header, value, self._header, self._value = self._header, self._value, b"", b""
        if header.lower() != b"content-disposition":
            return
        options = parse_options_header(value)[1]
        self._name = options.get(b"name", b"").decode(errors="replace")
        if self._name == "file":
            if self.filename is not None:
                raise invalid("Send one file at a time.", "file")
            name = options.get(b"filename", b"").decode(errors="replace")
            self.filename = name[:_MOST_NAME_CHARS]


def _too_large() -> RequestError:
    message = f"The file is over the limit of {MAX_FILE_BYTES // 2**20} MiB, so split it."
    return RequestError(413, message, code="file_too_large", param="file")
