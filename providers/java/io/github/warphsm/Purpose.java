package io.github.warphsm;

import java.security.spec.AlgorithmParameterSpec;

/** Tells a generator what its keys are for. Without one, a key signs and encrypts, and never leaves the token. */
public enum Purpose implements AlgorithmParameterSpec {
    /** The key wraps and unwraps other keys, and does nothing else. */
    WRAPPING,
    /** The key may also leave the token, wrapped. */
    EXTRACTABLE,
    /** The SM2 key also serves a KeyAgreement. */
    AGREEMENT;

    Attribute[] attributes(KeyKind kind) {
        return switch (this) {
            case WRAPPING -> kind.isSecret() ? new Attribute[] {Attribute.set(Ck.CKA_WRAP), Attribute.set(Ck.CKA_UNWRAP)} : new Attribute[] {Attribute.set(Ck.CKA_UNWRAP)};
            case EXTRACTABLE -> new Attribute[] {Attribute.set(Ck.CKA_EXTRACTABLE)};
            case AGREEMENT -> new Attribute[] {Attribute.set(Ck.CKA_DERIVE)};
        };
    }
}
