package io.github.warphsm;

import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidParameterException;
import java.security.KeyPair;
import java.security.KeyPairGeneratorSpi;
import java.security.PrivateKey;
import java.security.SecureRandom;
import java.security.spec.AlgorithmParameterSpec;
import java.security.spec.ECGenParameterSpec;
import javax.crypto.KeyGeneratorSpi;
import javax.crypto.SecretKey;

/** Generate temporary keys on the token, from the token's own randomness. */
final class Generators {
    private Generators() {}

    private static void checkSize(int bits, int only) {
        if (bits != only) {
            throw new InvalidParameterException("the key has " + only + " bits, not " + bits);
        }
    }

    static final class Pair extends KeyPairGeneratorSpi {
        private final Keys keys;
        private final KeyKind kind;
        private final long mechanism;
        private Attribute[] uses;

        /** Under the name "EC" it waits to be told SM2's curve, so that the JCA takes any other call to the next provider. */
        private boolean lacksCurve;

        Pair(Keys keys, KeyKind kind, long mechanism, boolean lacksCurve) {
            this.keys = keys;
            this.kind = kind;
            this.mechanism = mechanism;
            this.lacksCurve = lacksCurve;
            uses = kind.uses();
        }

        private void checkCurve() {
            if (lacksCurve) {
                throw new InvalidParameterException("name the curve " + SM2Curve.NAME + " in an ECGenParameterSpec");
            }
        }

        @Override
        public void initialize(int bits, SecureRandom random) {
            checkCurve();
            if (bits != -1) { // keytool's "not given"
                checkSize(bits, 256);
            }
        }

        @Override
        public void initialize(AlgorithmParameterSpec spec, SecureRandom random) throws InvalidAlgorithmParameterException {
            if (kind == KeyKind.SM2 && spec instanceof Purpose purpose) {
                uses = purpose.attributes(kind);
            } else if (kind == KeyKind.SM2 && spec instanceof ECGenParameterSpec curve && curve.getName().equalsIgnoreCase(SM2Curve.NAME)) {
                lacksCurve = false;
            } else {
                throw new InvalidAlgorithmParameterException("the only parameters are SM2's: its curve, " + SM2Curve.NAME + ", and a Purpose");
            }
        }

        @Override
        public KeyPair generateKeyPair() {
            checkCurve();
            Token token = keys.loggedIn();
            TokenKey key = TokenKey.temporary(token, kind, () -> token.generatePair(mechanism, uses));
            return new KeyPair(key.getPublicKey(), (PrivateKey) key);
        }
    }

    static final class Secret extends KeyGeneratorSpi {
        private static final int LEAST_BITS = 128;

        private final Keys keys;
        private final KeyKind kind;
        private Attribute[] uses = {};
        private int bits;

        Secret(Keys keys, KeyKind kind) {
            this.keys = keys;
            this.kind = kind;
            bits = kind == KeyKind.SM4 ? 128 : 256;
        }

        @Override
        protected void engineInit(SecureRandom random) {}

        @Override
        protected void engineInit(int bits, SecureRandom random) {
            if (kind == KeyKind.SM4) {
                checkSize(bits, 128);
            } else if (bits < LEAST_BITS || bits % 8 != 0) {
                throw new InvalidParameterException("the key has whole bytes, and at least " + LEAST_BITS + " bits");
            }
            this.bits = bits;
        }

        @Override
        protected void engineInit(AlgorithmParameterSpec spec, SecureRandom random) throws InvalidAlgorithmParameterException {
            if (!(spec instanceof Purpose purpose) || purpose == Purpose.AGREEMENT || purpose == Purpose.WRAPPING && kind != KeyKind.SM4) {
                throw new InvalidAlgorithmParameterException("the only parameters are Purpose.EXTRACTABLE, and for SM4 Purpose.WRAPPING");
            }
            uses = purpose.attributes(kind);
        }

        @Override
        protected SecretKey engineGenerateKey() {
            Token token = keys.loggedIn();
            long mechanism = kind == KeyKind.SM4 ? Ck.CKM_SM4_KEY_GEN : Ck.CKM_GENERIC_SECRET_KEY_GEN;
            return (SecretKey) TokenKey.temporary(token, kind, () -> token.generate(mechanism, Attribute.join(uses, Attribute.of(Ck.CKA_VALUE_LEN, bits / 8))));
        }
    }
}
