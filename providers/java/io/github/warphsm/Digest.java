package io.github.warphsm;

import java.security.MessageDigestSpi;

/** SM3. */
final class Digest extends MessageDigestSpi {
    private static final int SIZE = 32;

    private final Operation operation;

    Digest(Keys keys) {
        operation = new Operation(keys.token(), Operation.Use.DIGEST, Ck.CKM_SM3, null, null);
    }

    @Override
    protected int engineGetDigestLength() {
        return SIZE;
    }

    @Override
    protected void engineUpdate(byte b) {
        engineUpdate(new byte[] {b}, 0, 1);
    }

    @Override
    protected void engineUpdate(byte[] in, int offset, int length) {
        operation.absorb(in, offset, length);
    }

    @Override
    protected byte[] engineDigest() {
        return operation.finish();
    }

    @Override
    protected void engineReset() {
        operation.reset();
    }
}
