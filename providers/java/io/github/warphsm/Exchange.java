package io.github.warphsm;

import java.security.spec.AlgorithmParameterSpec;
import java.util.Objects;

/** One side of SM2's key exchange: its role, both IDs, and the bytes of the secret. */
public record Exchange(boolean initiator, Identity own, Identity peer, int size) implements AlgorithmParameterSpec {
    public Exchange {
        Objects.requireNonNull(own);
        Objects.requireNonNull(peer);
        if (size < 1) {
            throw new IllegalArgumentException("a secret has at least one byte");
        }
    }
}
