"""Encrypting files with the real sops and a temporary age key."""

from tests.support import run_command, write_files

PLAINTEXT_BY_NAME = {
    "secret.env": "PASSWORD=hunter2\n",
    "secret.yaml": "PASSWORD: hunter2\n",
    "secret.json": '{\n\t"PASSWORD": "hunter2"\n}\n',
    "secret.ini": "[login]\nPASSWORD = hunter2\n",
    "secret.bin": "PASSWORD=hunter2\n",
}
"""A file in each of sops's formats, as sops prints it after decryption."""


def create_age_key(directory):
    """Write a new age key under `directory`. Return its file and its recipient."""
    run_command("age-keygen", "-o", key_file := directory / "key")
    return key_file, run_command("age-keygen", "-y", key_file).stdout.strip()


def write_encrypted_file(path, plaintext, recipient, *flags):
    """Write `plaintext` to `path`, encrypt it in place with sops's `flags`, and return the file's text."""
    write_files(path.parent, {path.name: plaintext})
    run_command("sops", "encrypt", f"--age={recipient}", "--in-place", *flags, path)
    return path.read_text()
