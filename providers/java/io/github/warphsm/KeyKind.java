package io.github.warphsm;

import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;

/** The key types that the provider knows. SunPKCS11 serves the others. */
enum KeyKind {
    // A certificate calls an SM2 key "EC", and KeyStore wants both halves to agree.
    SM2("EC", Ck.CKK_SM2, Ck.CKA_EC_POINT),
    SM4("SM4", Ck.CKK_SM4, 0),
    HMAC("HmacSM3", Ck.CKK_GENERIC_SECRET, 0),
    SM9_SIGN_MASTER("SM9", Ck.CKK_SM9_SIGN_MASTER, Ck.CKA_VALUE),
    SM9_ENC_MASTER("SM9", Ck.CKK_SM9_ENC_MASTER, Ck.CKA_VALUE),
    SM9_SIGN("SM9", Ck.CKK_SM9_SIGN, 0),
    SM9_ENC("SM9", Ck.CKK_SM9_ENC, 0);

    final String algorithm;
    final long type;

    /** The attribute that holds the point of a public key, or 0 if the type has no public objects. */
    final long point;

    KeyKind(String algorithm, long type, long point) {
        this.algorithm = algorithm;
        this.type = type;
        this.point = point;
    }

    static Optional<KeyKind> of(long type) {
        return Arrays.stream(values()).filter(kind -> kind.type == type).findFirst();
    }

    /** Returns the kind of a secret key by its algorithm, which programs spell in many ways: "SM4/CBC/NoPadding", "HMAC-SM3". */
    static Optional<KeyKind> ofSecret(String algorithm) {
        String name = String.valueOf(algorithm).toUpperCase(Locale.ROOT);
        return Optional.ofNullable(name.startsWith("SM4") ? SM4 : name.matches("HMAC[-/]?SM3") ? HMAC : null);
    }

    boolean isSecret() {
        return this == SM4 || this == HMAC;
    }

    Attribute attribute() {
        return Attribute.of(Ck.CKA_KEY_TYPE, type);
    }

    /** Returns what a new key must ask for. SM9's extraction, encapsulation and exchange are all derivations. */
    Attribute[] uses() {
        boolean derives = this == SM9_SIGN_MASTER || this == SM9_ENC_MASTER || this == SM9_ENC;
        return derives ? new Attribute[] {Attribute.set(Ck.CKA_DERIVE)} : new Attribute[0];
    }
}
