package io.github.warphsm;

import java.lang.ref.Reference;
import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidKeyException;
import java.security.Key;
import java.security.NoSuchAlgorithmException;
import java.security.SecureRandom;
import java.security.spec.AlgorithmParameterSpec;
import javax.crypto.KeyAgreementSpi;
import javax.crypto.SecretKey;
import javax.crypto.ShortBufferException;

/**
 * The key exchange of GB/T 32918.3. The first phase takes the peer's public key, and returns the one-time
 * key to send. The last takes the peer's one-time key.
 */
final class Agreement extends KeyAgreementSpi {
    private final Keys keys;
    private Exchange exchange;
    private TokenKey key, oneTime;
    private byte[] peerKey, peerOneTime;

    Agreement(Keys keys) {
        this.keys = keys;
    }

    @Override
    protected void engineInit(Key given, SecureRandom random) throws InvalidKeyException {
        throw new InvalidKeyException("SM2's key exchange also needs an " + Exchange.class.getName());
    }

    @Override
    protected void engineInit(Key given, AlgorithmParameterSpec spec, SecureRandom random) throws InvalidKeyException, InvalidAlgorithmParameterException {
        if (!(spec instanceof Exchange side)) {
            throw new InvalidAlgorithmParameterException("the parameter must be an " + Exchange.class.getName());
        }
        if (!(keys.adopt(given, KeyKind.SM2) instanceof TokenKey own) || !own.has(Ck.CKA_DERIVE)) {
            throw new InvalidKeyException("this needs a private key that was made with Purpose.AGREEMENT, or `warphsm keygen --use derive`");
        }
        end();
        exchange = side;
        key = own;
    }

    @Override
    protected Key engineDoPhase(Key given, boolean last) throws InvalidKeyException {
        if (key == null || peerOneTime != null || last != (oneTime != null)) {
            throw new IllegalStateException("after init, the first phase takes the peer's public key, and the last its one-time key");
        }
        SM2PublicKey point = SM2PublicKey.parse(given.getEncoded());
        keys.adopt(point); // The token refuses a point that is not on the curve.
        if (last) {
            peerOneTime = point.point;
            return null;
        }
        peerKey = point.point;
        oneTime = derive(key, exchange.own().bytes, null);
        return new SM2PublicKey(oneTime.attribute(Ck.CKA_EXCHANGE_MESSAGE));
    }

    private static TokenKey derive(TokenKey base, byte[] parameter, KeyKind kind, Attribute... template) {
        TokenKey made = TokenKey.temporary(() -> base.token.derive(Ck.CKM_SM2_EXCHANGE, parameter, base.handle(), template),
                object -> kind == null ? new TokenKey(base.token, KeyKind.SM2, object) : TokenKey.of(base.token, kind, object));
        Reference.reachabilityFence(base);
        return made;
    }

    private void checkPhases() {
        if (peerOneTime == null) {
            throw new IllegalStateException("the exchange has not had its last phase");
        }
    }

    private TokenKey finish(KeyKind kind, int size, Attribute... more) {
        checkPhases();
        byte[] role = {(byte) (exchange.initiator() ? 1 : 2)}, noConfirmation = {0};
        try {
            return derive(oneTime, Operation.concat(role, peerKey, peerOneTime, noConfirmation, exchange.peer().bytes), kind,
                    Attribute.join(more, kind.attribute(), Attribute.of(Ck.CKA_VALUE_LEN, size)));
        } finally {
            end();
        }
    }

    private void end() {
        TokenKey old = oneTime;
        oneTime = null;
        peerOneTime = null;
        if (old != null) {
            old.destroy();
        }
    }

    @Override
    protected byte[] engineGenerateSecret() {
        checkPhases();
        return finish(KeyKind.HMAC, exchange.size(), Attribute.READABLE).takeValue();
    }

    @Override
    protected int engineGenerateSecret(byte[] out, int offset) throws ShortBufferException {
        checkPhases();
        TokenCipher.need(exchange.size(), out.length - offset);
        System.arraycopy(engineGenerateSecret(), 0, out, offset, exchange.size());
        return exchange.size();
    }

    /** This secret stays on the token. */
    @Override
    protected SecretKey engineGenerateSecret(String algorithm) throws NoSuchAlgorithmException, InvalidKeyException {
        checkPhases();
        KeyKind kind = KeyKind.ofSecret(algorithm).orElseThrow(() -> new NoSuchAlgorithmException("the secret can be an SM4 or an HmacSM3 key"));
        if (kind == KeyKind.SM4 && exchange.size() != 16) {
            throw new InvalidKeyException("an SM4 key has 16 bytes, not " + exchange.size());
        }
        return (SecretKey) finish(kind, exchange.size());
    }
}
