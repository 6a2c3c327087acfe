package io.github.warphsm;

import java.security.InvalidKeyException;
import java.security.Key;
import java.security.KeyFactory;
import java.security.NoSuchAlgorithmException;
import java.security.spec.InvalidKeySpecException;
import java.security.spec.PKCS8EncodedKeySpec;
import java.security.spec.X509EncodedKeySpec;
import java.util.Arrays;
import java.util.Optional;
import java.util.function.Function;
import javax.crypto.Cipher;
import javax.crypto.spec.SecretKeySpec;

/** Wraps and unwraps keys inside the token, by one mechanism. The token's rules decide which keys may leave. */
record Wrapper(KeyRef key, long mechanism, byte[] parameter) {
    boolean isTokenKeyWith(long use) {
        return key instanceof TokenKey own && own.has(use);
    }

    byte[] wrap(Key wrapped) throws InvalidKeyException {
        Token token = key.token;
        if (wrapped instanceof TokenKey own && own.token != token) {
            throw new InvalidKeyException("the two keys are on different tokens");
        }
        TokenKey inner = wrapped instanceof TokenKey own ? own
                : ImportedKey.ofSecret(token, Ck.CKO_SECRET_KEY, KeyKind.HMAC, encodingOf(wrapped)).make(Attribute.READABLE);
        try {
            return as(Ck.CKA_WRAP, outer -> token.wrap(mechanism, parameter, outer, inner));
        } finally {
            if (inner != wrapped) {
                inner.destroy();
            }
        }
    }

    static byte[] encodingOf(Key key) throws InvalidKeyException {
        byte[] encoded = key.getEncoded();
        if (encoded == null || encoded.length == 0) {
            throw new InvalidKeyException("the key is not on the token, and has no encoding");
        }
        return encoded;
    }

    /** Returns a temporary key that stays on the token. */
    Key unwrap(byte[] wrapped, String algorithm, int type) throws InvalidKeyException, NoSuchAlgorithmException {
        boolean sm2 = type == Cipher.PRIVATE_KEY && (algorithm.equalsIgnoreCase("EC") || algorithm.equalsIgnoreCase("SM2"));
        KeyKind kind = (type == Cipher.SECRET_KEY ? KeyKind.ofSecret(algorithm) : Optional.of(KeyKind.SM2).filter(any -> sm2))
                .orElseThrow(() -> new NoSuchAlgorithmException("a wrapping key on the token unwraps SM4, HmacSM3 and private SM2 keys"));
        return unwrap(wrapped, kind);
    }

    /** Returns the encoding itself, which a program that has the wrapping key could work out anyway. */
    byte[] open(byte[] wrapped) throws InvalidKeyException {
        return unwrap(wrapped, KeyKind.HMAC, Attribute.READABLE).takeValue();
    }

    private TokenKey unwrap(byte[] wrapped, KeyKind kind, Attribute... more) throws InvalidKeyException {
        Attribute[] template = Attribute.join(more, Attribute.ofClass(kind.isSecret() ? Ck.CKO_SECRET_KEY : Ck.CKO_PRIVATE_KEY), kind.attribute());
        return as(Ck.CKA_UNWRAP, outer -> TokenKey.temporary(key.token, kind, () -> key.token.unwrap(mechanism, parameter, outer, wrapped, template)));
    }

    /** A key that the program has is put on the token for this one call, with this one use. */
    private <T> T as(long use, Function<TokenKey, T> call) throws InvalidKeyException {
        TokenKey outer = key instanceof ImportedKey imported ? imported.make(Attribute.set(use), Attribute.of(Ck.CKA_ALLOWED_MECHANISMS, mechanism)) : (TokenKey) key;
        try {
            return call.apply(outer);
        } catch (TokenException e) {
            throw new InvalidKeyException(e.getMessage() + advice(e.getCode()), e);
        } finally {
            if (outer != key) {
                outer.destroy();
            }
        }
    }

    private static String advice(long code) {
        return code == Ck.CKR_KEY_UNEXTRACTABLE ? ": only a key that was made with Purpose.EXTRACTABLE can leave the token"
                : code == Ck.CKR_KEY_FUNCTION_NOT_PERMITTED ? ": make the wrapping key with Purpose.WRAPPING"
                : code == Ck.CKR_MECHANISM_INVALID ? ": use SM4/KWP/NoPadding, or SM2" : "";
    }

    /** Makes a key of the program's from its encoding, as the JDK's ciphers do. */
    static Key decode(byte[] encoded, String algorithm, int type) throws InvalidKeyException, NoSuchAlgorithmException {
        try {
            return switch (type) {
                case Cipher.SECRET_KEY -> new SecretKeySpec(encoded, algorithm);
                case Cipher.PRIVATE_KEY -> KeyFactory.getInstance(algorithm).generatePrivate(new PKCS8EncodedKeySpec(encoded));
                default -> KeyFactory.getInstance(algorithm).generatePublic(new X509EncodedKeySpec(encoded));
            };
        } catch (InvalidKeySpecException | IllegalArgumentException e) {
            throw new InvalidKeyException("what was unwrapped is not a key of " + algorithm, e);
        } finally {
            Arrays.fill(encoded, (byte) 0);
        }
    }
}
