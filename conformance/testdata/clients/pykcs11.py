"""Signs the file "message" with a new SM2 key through PyKCS11, and tries SM4 and key wrap."""

import pathlib
import sys

import PyKCS11 as p11

SM2_KEY_PAIR_GEN, SM2_SM3_DER, SM2_ENCRYPT = 0x80008001, 0x80008103, 0x80008200
SM4_KEY, SM4_KEY_GEN, SM4_CBC_PAD = 0x80000106, 0x80000107, 0x8000A201

library = p11.PyKCS11Lib()
library.load(sys.argv[1])
session = library.openSession(library.getSlotList()[0], p11.CKF_SERIAL_SESSION | p11.CKF_RW_SESSION)
session.login(sys.argv[2])
message = pathlib.Path("message").read_bytes()

public, private = session.generateKeyPair([], [], p11.Mechanism(SM2_KEY_PAIR_GEN))
signature = session.sign(private, message, p11.Mechanism(SM2_SM3_DER, b"python"))
pathlib.Path("signature").write_bytes(bytes(signature))
CKA_PUBLIC_KEY_INFO = 0x129
info = session.getAttributeValue(public, [CKA_PUBLIC_KEY_INFO], allAsBinary=True)[0]
pathlib.Path("public").write_bytes(bytes(info))
assert session.getAttributeValue(private, [p11.CKA_VALUE]) == [None], "the private key can be read"

wrapping, unwrapping = session.generateKeyPair(
    [(p11.CKA_WRAP, True), (p11.CKA_ENCRYPT, False)],
    [(p11.CKA_UNWRAP, True), (p11.CKA_DECRYPT, False)],
    p11.Mechanism(SM2_KEY_PAIR_GEN),
)
key = session.generateKey([(p11.CKA_EXTRACTABLE, True)], p11.Mechanism(SM4_KEY_GEN))
wrapped = session.wrapKey(wrapping, key, p11.Mechanism(SM2_ENCRYPT))
template = [(p11.CKA_CLASS, p11.CKO_SECRET_KEY), (p11.CKA_KEY_TYPE, SM4_KEY)]
twin = session.unwrapKey(unwrapping, wrapped, template, p11.Mechanism(SM2_ENCRYPT))
cbc = p11.Mechanism(SM4_CBC_PAD, bytes(16))
assert bytes(session.decrypt(twin, session.encrypt(key, message, cbc), cbc)) == message
