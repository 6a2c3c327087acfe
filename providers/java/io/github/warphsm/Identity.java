package io.github.warphsm;

import java.nio.charset.StandardCharsets;
import java.security.InvalidAlgorithmParameterException;
import java.security.spec.AlgorithmParameterSpec;

/** An SM2 signer ID, or the identity of an SM9 user. */
public final class Identity implements AlgorithmParameterSpec {
    final byte[] bytes;

    public Identity(byte[] bytes) {
        this.bytes = bytes.clone();
    }

    /** Takes the text as UTF-8. */
    public Identity(String text) {
        this(text.getBytes(StandardCharsets.UTF_8));
    }

    static byte[] of(AlgorithmParameterSpec spec) throws InvalidAlgorithmParameterException {
        if (spec instanceof Identity identity) {
            return identity.bytes;
        }
        if (spec != null && spec.getClass().getName().equals("org.bouncycastle.jcajce.spec.SM2ParameterSpec")) {
            try {
                return (byte[]) spec.getClass().getMethod("getID").invoke(spec);
            } catch (ReflectiveOperationException e) {
                throw new InvalidAlgorithmParameterException(e);
            }
        }
        throw new InvalidAlgorithmParameterException("the parameter must be an " + Identity.class.getName());
    }
}
