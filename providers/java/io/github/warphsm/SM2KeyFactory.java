package io.github.warphsm;

import java.security.InvalidKeyException;
import java.security.Key;
import java.security.KeyFactorySpi;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.spec.InvalidKeySpecException;
import java.security.spec.KeySpec;
import java.security.spec.X509EncodedKeySpec;

/** Reads SM2 public keys. The JDK comes here for a certificate's key once SunEC has refused it. */
final class SM2KeyFactory extends KeyFactorySpi {
    @Override
    protected PublicKey engineGeneratePublic(KeySpec spec) throws InvalidKeySpecException {
        try {
            return SM2PublicKey.parse(spec instanceof X509EncodedKeySpec encoded ? encoded.getEncoded() : null);
        } catch (InvalidKeyException e) {
            throw new InvalidKeySpecException(e.getMessage(), e);
        }
    }

    @Override
    protected PrivateKey engineGeneratePrivate(KeySpec spec) throws InvalidKeySpecException {
        throw new InvalidKeySpecException("import a private key with KeyStore.setKeyEntry or `warphsm import`");
    }

    @Override
    protected <T extends KeySpec> T engineGetKeySpec(Key key, Class<T> type) throws InvalidKeySpecException {
        if (!(key instanceof SM2PublicKey) || !type.isAssignableFrom(X509EncodedKeySpec.class)) {
            throw new InvalidKeySpecException("only an SM2 public key has a specification, an X509EncodedKeySpec");
        }
        return type.cast(new X509EncodedKeySpec(key.getEncoded()));
    }

    @Override
    protected Key engineTranslateKey(Key key) throws InvalidKeyException {
        return key instanceof TokenKey.PrivateSM2 ? key : SM2PublicKey.parse(key.getEncoded());
    }
}
