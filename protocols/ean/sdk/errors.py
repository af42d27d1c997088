"""Each error says who is at fault, and whether the call can have taken effect."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fieldhand.protocols.ean.sdk.results import Response


class EanError(Exception):
    """`response` is the agent's own answer, if it gave one."""

    def __init__(self, message: str, response: "Response | None" = None, invoke_id: str = "") -> None:
        super().__init__(message)
        self.response = response
        self.invoke_id = invoke_id or (response.invoke_id if response else "")


class CannotConnect(EanError):
    """The network or the URL is at fault. The call reached no agent, so it is safe to make it again."""


class NoTarget(EanError):
    """Several agents are on the broker, and the caller named none. Nothing was sent to any."""


class Refused(EanError):
    """The broker or the agent said no, and did nothing: the login, the rights, the arguments, or no room."""


class Failed(EanError):
    """The agent tried, and it or the device failed."""


class NoReply(EanError):
    """The call was sent, and no usable answer came."""


class OutcomeUnknown(NoReply):
    """The same, for a call that may have changed something. Ask for the `status` of its `invoke_id`."""
