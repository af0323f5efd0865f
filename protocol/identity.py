"""What each side signs, and how the other checks it."""

import hashlib

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

from protocol.handshake import IdentityProof

_MACHINE_CONTEXT = b"lendwatt machine proof 1\0"
_POOL_CONTEXT = b"lendwatt pool proof 1\0"


def public_key_der(key: PublicKeyTypes) -> bytes:
    return key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def fingerprint_of(key: PublicKeyTypes) -> bytes:
    return hashlib.sha256(public_key_der(key)).digest()


def secret_digest(secret: str | bytes) -> str:
    """How keys and invites are stored. They are long and random, so a slow hash adds nothing."""
    return hashlib.sha256(secret.encode() if isinstance(secret, str) else secret).hexdigest()


def prove_machine(key: ed25519.Ed25519PrivateKey, pool_fingerprint: bytes, nonce: bytes) -> bytes:
    """The fingerprint is signed too, so that one pool cannot pass the proof on to another."""
    return key.sign(_MACHINE_CONTEXT + pool_fingerprint + nonce)


def machine_is_proven(
    public_key: bytes, signature: bytes, pool_fingerprint: bytes, nonce: bytes
) -> bool:
    try:
        key = ed25519.Ed25519PublicKey.from_public_bytes(public_key)
        key.verify(signature, _MACHINE_CONTEXT + pool_fingerprint + nonce)
    except (InvalidSignature, ValueError):
        return False
    return True


def prove_pool(key: ec.EllipticCurvePrivateKey, nonce: bytes) -> IdentityProof:
    signature = key.sign(_POOL_CONTEXT + nonce, ec.ECDSA(hashes.SHA256()))
    return IdentityProof(public_key_der(key.public_key()), signature)


def pool_is_proven(proof: IdentityProof, pool_fingerprint: bytes, nonce: bytes) -> bool:
    try:
        key = serialization.load_der_public_key(proof.public_key_der)
        if not isinstance(key, ec.EllipticCurvePublicKey):
            return False
        key.verify(proof.signature, _POOL_CONTEXT + nonce, ec.ECDSA(hashes.SHA256()))
    except (InvalidSignature, UnsupportedAlgorithm, ValueError):
        return False
    return fingerprint_of(key) == pool_fingerprint
