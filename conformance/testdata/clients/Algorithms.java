import java.security.*;
import java.security.spec.*;
import java.util.Arrays;
import javax.crypto.*;
import javax.crypto.spec.*;

/** Checks SunPKCS11 on the token against Java's own providers. Arguments: configuration, PIN. */
public class Algorithms {
    static final byte[] MESSAGE = new byte[5000];
    static Provider token;

    public static void main(String[] arguments) throws Exception {
        token = Security.getProvider("SunPKCS11").configure(arguments[0]);
        KeyStore store = KeyStore.getInstance("PKCS11", token);
        store.load(null, arguments[1].toCharArray());

        signature("SHA384withECDSA", store, "ec", null);
        signature("RSASSA-PSS", store, "rsa", new PSSParameterSpec("SHA-256", "MGF1", MGF1ParameterSpec.SHA256, 32, 1));
        cipher("AES/CBC/PKCS5Padding", new IvParameterSpec(new byte[16]));
        cipher("AES/CTR/NoPadding", new IvParameterSpec(new byte[16]));
        cipher("AES/GCM/NoPadding", new GCMParameterSpec(128, new byte[12]));
        mac("HmacSHA256");
        agreement();
        System.out.println("all agree");
    }

    static void require(boolean holds, String what) {
        if (!holds) throw new AssertionError(what);
    }

    static void signature(String name, KeyStore store, String alias, AlgorithmParameterSpec parameters) throws Exception {
        Signature signer = Signature.getInstance(name, token), verifier = Signature.getInstance(name);
        if (parameters != null) {
            signer.setParameter(parameters);
            verifier.setParameter(parameters);
        }
        signer.initSign((PrivateKey) store.getKey(alias, null));
        signer.update(MESSAGE);
        verifier.initVerify(store.getCertificate(alias).getPublicKey());
        verifier.update(MESSAGE);
        require(verifier.verify(signer.sign()), name);
    }

    static void cipher(String name, AlgorithmParameterSpec parameters) throws Exception {
        SecretKey key = KeyGenerator.getInstance("AES").generateKey();
        Cipher ours = Cipher.getInstance(name, token), theirs = Cipher.getInstance(name);
        ours.init(Cipher.ENCRYPT_MODE, key, parameters);
        theirs.init(Cipher.ENCRYPT_MODE, key, parameters);
        byte[] sealed = theirs.doFinal(MESSAGE);
        require(Arrays.equals(ours.doFinal(MESSAGE), sealed), name);
        ours.init(Cipher.DECRYPT_MODE, key, parameters);
        require(Arrays.equals(ours.doFinal(sealed), MESSAGE), name);
    }

    static void mac(String name) throws Exception {
        SecretKey key = KeyGenerator.getInstance(name).generateKey();
        Mac ours = Mac.getInstance(name, token), theirs = Mac.getInstance(name);
        ours.init(key);
        theirs.init(key);
        require(Arrays.equals(ours.doFinal(MESSAGE), theirs.doFinal(MESSAGE)), name);
    }

    static void agreement() throws Exception {
        KeyPair a = pair(KeyPairGenerator.getInstance("EC", token)), b = pair(KeyPairGenerator.getInstance("EC"));
        require(Arrays.equals(agree(KeyAgreement.getInstance("ECDH", token), a, b), agree(KeyAgreement.getInstance("ECDH"), b, a)), "ECDH");
    }

    static KeyPair pair(KeyPairGenerator generator) throws Exception {
        generator.initialize(new ECGenParameterSpec("secp256r1"));
        return generator.generateKeyPair();
    }

    static byte[] agree(KeyAgreement agreement, KeyPair own, KeyPair peer) throws Exception {
        agreement.init(own.getPrivate());
        agreement.doPhase(peer.getPublic(), true);
        return agreement.generateSecret();
    }
}
