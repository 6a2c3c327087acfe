package io.github.warphsm;

import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidKeyException;
import java.security.Key;
import java.security.SecureRandom;
import java.security.spec.AlgorithmParameterSpec;

/** RFC 5649 with SM4, which takes keys and no other data. */
final class KeyWrapCipher extends TokenCipher {
    private static final int HALF = 8;

    private Wrapper wrapper;

    KeyWrapCipher(Keys keys) {
        super(keys);
    }

    @Override
    boolean takesData() {
        return false;
    }

    @Override
    void start(Key key, AlgorithmParameterSpec spec, SecureRandom random) throws InvalidKeyException, InvalidAlgorithmParameterException {
        if (spec != null) {
            throw new InvalidAlgorithmParameterException("key wrap takes no parameter");
        }
        wrapper = new Wrapper(keys.adopt(key, KeyKind.SM4), Ck.CKM_SM4_KEY_WRAP_KWP, null);
    }

    @Override
    Wrapper wrapper() {
        return wrapper;
    }

    @Override
    byte[] update(byte[] in, int offset, int length, int room) {
        throw new IllegalStateException("this cipher only wraps and unwraps");
    }

    @Override
    byte[] finish(byte[] in, int offset, int length, int room) {
        return update(in, offset, length, room);
    }

    @Override
    protected int engineGetOutputSize(int length) {
        return encrypts ? Math.addExact(length, 2 * HALF - 1) / HALF * HALF : Math.max(0, length - HALF);
    }

    @Override
    protected int engineGetBlockSize() {
        return HALF;
    }
}
