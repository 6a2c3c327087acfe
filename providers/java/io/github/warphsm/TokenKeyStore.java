package io.github.warphsm;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.security.InvalidKeyException;
import java.security.Key;
import java.security.KeyStore;
import java.security.KeyStoreException;
import java.security.KeyStoreSpi;
import java.security.NoSuchAlgorithmException;
import java.security.PrivateKey;
import java.security.ProviderException;
import java.security.UnrecoverableEntryException;
import java.security.UnrecoverableKeyException;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.Arrays;
import java.util.Collections;
import java.util.Date;
import java.util.Enumeration;
import java.util.List;

/** A token's SM keys and its certificates, by label. Changes reach the token at once. */
final class TokenKeyStore extends KeyStoreSpi {
    private final Keys keys;
    private Entries entries;

    TokenKeyStore(Keys keys) {
        this.keys = keys;
    }

    @Override
    public void engineLoad(InputStream stream, char[] pin) throws IOException, NoSuchAlgorithmException {
        if (stream != null) {
            throw new IOException("a token is not loaded from a file: pass null, or -keystore NONE to keytool");
        }
        try {
            keys.token().login(pin);
        } catch (ProviderException e) {
            boolean wrongPin = e instanceof TokenException refusal && refusal.getCode() == Ck.CKR_PIN_INCORRECT;
            throw new IOException(e.getMessage(), wrongPin ? new UnrecoverableKeyException("the PIN is wrong") : e);
        }
        SM2Curve.install();
        entries = new Entries(keys.token());
    }

    @Override
    public void engineStore(OutputStream stream, char[] pin) throws IOException {
        if (stream != null) {
            throw new IOException("a token is not stored to a file: use `warphsm backup`");
        }
    }

    @Override
    public Enumeration<String> engineAliases() {
        return Collections.enumeration(entries.labels());
    }

    @Override
    public int engineSize() {
        return entries.labels().size();
    }

    @Override
    public boolean engineContainsAlias(String alias) {
        return engineIsKeyEntry(alias) || engineGetCertificate(alias) != null;
    }

    @Override
    public boolean engineIsKeyEntry(String alias) {
        return entries.hasKey(alias);
    }

    @Override
    public boolean engineIsCertificateEntry(String alias) {
        return !engineIsKeyEntry(alias) && engineGetCertificate(alias) != null;
    }

    /** The JDK's own rule would call a private key with no certificate a secret key. */
    @Override
    public boolean engineEntryInstanceOf(String alias, Class<? extends KeyStore.Entry> type) {
        TokenKey key = entries.key(alias);
        if (key == null) {
            return type == KeyStore.TrustedCertificateEntry.class && engineGetCertificate(alias) != null;
        }
        return type == (key.kind.isSecret() ? KeyStore.SecretKeyEntry.class : KeyStore.PrivateKeyEntry.class);
    }

    @Override
    public KeyStore.Entry engineGetEntry(String alias, KeyStore.ProtectionParameter protection)
            throws KeyStoreException, NoSuchAlgorithmException, UnrecoverableEntryException {
        if (entries.key(alias) instanceof PrivateKey && engineGetCertificate(alias) == null) {
            throw new KeyStoreException("the key " + alias + " has no certificate, which a PrivateKeyEntry needs: use getKey");
        }
        return super.engineGetEntry(alias, protection);
    }

    @Override
    public Key engineGetKey(String alias, char[] password) {
        return entries.key(alias);
    }

    @Override
    public Certificate engineGetCertificate(String alias) {
        return entries.chain(alias).stream().findFirst().orElse(null);
    }

    @Override
    public Certificate[] engineGetCertificateChain(String alias) {
        List<Certificate> chain = engineIsKeyEntry(alias) ? entries.chain(alias) : List.of();
        return chain.isEmpty() ? null : chain.toArray(Certificate[]::new);
    }

    @Override
    public String engineGetCertificateAlias(Certificate certificate) {
        return entries.labels().stream().filter(alias -> certificate.equals(engineGetCertificate(alias))).findFirst().orElse(null);
    }

    /** A token keeps no dates, and keytool needs one. */
    @Override
    public Date engineGetCreationDate(String alias) {
        if (engineGetCertificate(alias) instanceof X509Certificate certificate) {
            return certificate.getNotBefore();
        }
        return engineIsKeyEntry(alias) ? new Date(0) : null;
    }

    @Override
    public void engineSetKeyEntry(String alias, Key key, char[] password, Certificate[] chain) throws KeyStoreException {
        try (KeyRef.Pin pin = keys.adopt(key).pin()) {
            setKey(alias, pin.key, chain);
        } catch (InvalidKeyException e) {
            throw new KeyStoreException(e.getMessage(), e);
        }
    }

    private void setKey(String alias, TokenKey adopted, Certificate[] chain) throws KeyStoreException {
        if (adopted.token != entries.token() || adopted.getClass() == TokenKey.class) {
            throw new KeyStoreException("an entry needs a private or secret key that is not on another token");
        }
        if (chain != null && (adopted.kind != KeyKind.SM2 || !adopted.getPublicKey().equals(chain[0].getPublicKey()))) {
            throw new KeyStoreException("the certificate is for another key");
        }
        replace(alias, adopted, chain == null ? new Certificate[0] : chain);
    }

    @Override
    public void engineSetKeyEntry(String alias, byte[] key, Certificate[] chain) throws KeyStoreException {
        throw new KeyStoreException("import an encoded key with `warphsm import`");
    }

    @Override
    public void engineSetCertificateEntry(String alias, Certificate certificate) throws KeyStoreException {
        if (engineIsKeyEntry(alias)) {
            throw new KeyStoreException(alias + " is a key entry");
        }
        replace(alias, null, certificate);
    }

    @Override
    public void engineDeleteEntry(String alias) throws KeyStoreException {
        replace(alias, null);
    }

    private void replace(String alias, TokenKey key, Certificate... chain) throws KeyStoreException {
        if (alias.isEmpty() || !Arrays.stream(chain).allMatch(X509Certificate.class::isInstance)) {
            throw new KeyStoreException("an entry needs an alias, and its certificates must be X.509");
        }
        try {
            entries.replace(alias, key, Arrays.stream(chain).map(X509Certificate.class::cast).toList());
        } catch (CertificateException | TokenException e) {
            throw new KeyStoreException(e.getMessage(), e);
        }
    }
}
