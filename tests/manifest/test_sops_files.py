"""Comparing the output of sops with the file that it decrypted."""

import json
from base64 import b64encode

import pytest

from postrender.core.errors import CommandError
from postrender.manifest.sops_files import validate_binary_plaintext


def create_binary_file(encoded_data):
    return json.dumps({"data": f"ENC[AES256_GCM,data:{encoded_data},iv:YQ==,tag:YQ==,type:str]"}).encode()


@pytest.mark.parametrize("length", range(5))
def test_binary_plaintext_must_have_length_of_ciphertext(length):
    file = create_binary_file(b64encode(bytes(length)).decode())
    validate_binary_plaintext(file, bytes(length))
    with pytest.raises(CommandError):
        validate_binary_plaintext(file, bytes(length + 1))


def test_binary_ciphertext_with_invalid_base64_is_an_error():
    with pytest.raises(CommandError):
        validate_binary_plaintext(create_binary_file("A"), b"a")
