"""Read a picture's bytes from a request's body, or from the one file in its form."""

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

MAX_MEGABYTES = 64
HOW_TO_SEND = "Send one picture, as the request's body or as a form's file."


async def read_picture(request: Request) -> bytes:
    _check_length(int(request.headers.get("content-length", 0)))
    received = 0

    async def receive_within_limit() -> Message:  # A request need not state its length.
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        _check_length(received)
        return message

    try:
        content = await _read(Request(request.scope, receive_within_limit))
    except ClientDisconnect as error:
        raise HTTPException(400, "The request was interrupted.") from error
    if not content:
        raise HTTPException(400, f"The request is empty. {HOW_TO_SEND}")
    return content


async def _read(request: Request) -> bytes:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await request.body()
    async with request.form() as form:
        uploads = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        if len(uploads) != 1:
            raise HTTPException(400, f"The form has {len(uploads)} files. {HOW_TO_SEND}")
        return await uploads[0].read()


def _check_length(length: int) -> None:
    if length > MAX_MEGABYTES * 10**6:
        message = f"The request is over the limit of {MAX_MEGABYTES} MB. Send a smaller picture."
        raise HTTPException(413, message)
