package io.github.warphsm;

import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidKeyException;
import java.security.Key;
import java.security.spec.AlgorithmParameterSpec;
import javax.crypto.MacSpi;

/** HMAC with SM3, and the MACs of SM4. */
final class Authenticator extends MacSpi {
    private final Keys keys;
    private final long mechanism;
    private final KeyKind kind;
    private Operation operation;

    Authenticator(Keys keys, long mechanism, KeyKind kind) {
        this.keys = keys;
        this.mechanism = mechanism;
        this.kind = kind;
    }

    @Override
    protected int engineGetMacLength() {
        return kind == KeyKind.SM4 ? 16 : 32;
    }

    @Override
    protected void engineInit(Key key, AlgorithmParameterSpec spec) throws InvalidKeyException, InvalidAlgorithmParameterException {
        if (spec != null) {
            throw new InvalidAlgorithmParameterException("this MAC takes no parameter");
        }
        KeyRef own = keys.adoptAs(key, kind);
        engineReset();
        operation = new Operation(own.token, Operation.Use.SIGN, mechanism, null, own);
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
    protected byte[] engineDoFinal() {
        return operation.finish();
    }

    @Override
    protected void engineReset() {
        if (operation != null) {
            operation.reset();
        }
    }
}
