"""The sops program. Ciphertext goes in on stdin and plaintext comes out on stdout, so neither is in a file."""

import os

from postrender.concurrency.build_lock import run_without_build_lock
from postrender.concurrency.single_flight import SingleFlight
from postrender.core.errors import CommandError
from postrender.tools.process import ProgramError, find_program, run_binary

# https://github.com/getsops/sops/blob/main/cmd/sops/codes/codes.go
_NO_KEY_STATUS = 128
_REASON_BY_STATUS = {
    25: "a value was changed, moved or added after encryption; restore the file, and change it with `sops edit`",
    51: "its MAC does not match, so it was changed after encryption; restore the file, and change it with `sops edit`",
}


class Sops:
    """A client that runs sops once for each distinct input."""

    def __init__(self) -> None:
        self._program = find_program("sops", "to use --decrypt")
        self._results = SingleFlight()

    def decrypt(self, data: bytes, input_format: str, output_format: str, verifies_mac: bool) -> bytes:
        """Return the plaintext of the encrypted file `data`. The global build lock is released meanwhile."""
        # A .sops.yaml in the working directory could change the indentation, and with it a generated name's hash.
        command = (
            *(self._program, f"--config={os.devnull}", "decrypt"),
            *(f"--input-type={input_format}", f"--output-type={output_format}"),
            *(() if verifies_mac else ("--ignore-mac",)),
            "/dev/stdin",
        )
        return run_without_build_lock(
            lambda: self._results.get_or_compute((command, data), lambda: _run_sops(command, data))
        )


def _run_sops(command: tuple[str, ...], data: bytes) -> bytes:
    try:
        return run_binary(command, data)
    except ProgramError as error:
        # Once sops has the key, its messages may quote a value or a hash of all values.
        if error.status in (0, _NO_KEY_STATUS):
            reason = str(error)
        else:
            fallback = f"sops exited with status {error.status}; to see its message, run `sops decrypt` on the file"
            reason = _REASON_BY_STATUS.get(error.status, fallback)
    # Outside the handler, so that the error does not keep the program's output as its context.
    raise CommandError(reason)
