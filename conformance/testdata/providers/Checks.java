import io.github.warphsm.*;
import io.github.warphsm.Identity;
import java.io.ByteArrayOutputStream;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.security.*;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.*;
import java.util.*;
import java.util.concurrent.*;
import javax.crypto.*;
import javax.crypto.spec.*;
import org.bouncycastle.asn1.ASN1Sequence;
import org.bouncycastle.crypto.engines.SM2Engine;
import org.bouncycastle.crypto.params.ParametersWithRandom;
import org.bouncycastle.jcajce.provider.asymmetric.util.ECUtil;
import org.bouncycastle.jcajce.spec.SM2ParameterSpec;
import org.bouncycastle.jce.X509Principal;
import org.bouncycastle.x509.X509V3CertificateGenerator;

/** Uses the provider as a program would, with BouncyCastle as the other party. Run it with -ea. */
public class Checks extends Fixture {
    /** Around the length at which the provider starts to stream. */
    static final int[] SIZES = {0, 1, 16384, 16385, 400_000};

    static KeyStore store;
    static PrivateKey key;
    static PublicKey open;

    public static void main(String[] arguments) throws Exception {
        Security.addProvider(HSM);
        store = KeyStore.getInstance("WarpHSM");
        assert refused(java.io.IOException.class, () -> store.load(null, "wrong".toCharArray())).getCause() instanceof UnrecoverableKeyException;
        store.load(null, System.getenv("WARPHSM_PIN").toCharArray());
        KeyStore second = KeyStore.getInstance("WarpHSM", new WarpHSM());
        assert refused(java.io.IOException.class, () -> second.load(null, "wrong".toCharArray())).getCause() instanceof UnrecoverableKeyException;
        second.load(null, System.getenv("WARPHSM_PIN").toCharArray());
        key = (PrivateKey) store.getKey("ca", null);
        open = ((TokenKey) key).getPublicKey();
        runAll(Checks::digests, Checks::signatures, Checks::threads, Checks::faults, Checks::sm2Ciphers, Checks::sm4Ciphers,
                Checks::entries, Checks::otherCurves, Checks::batches, Checks::sm9);
    }

    static KeyPair softwarePair() {
        return pair("EC", BC, CURVE);
    }

    static void digests() throws Exception {
        MessageDigest ours = MessageDigest.getInstance("SM3");
        for (int size : SIZES) {
            byte[] message = random(size);
            ours.update(message);
            ours.reset();
            assert Arrays.equals(ours.digest(message), MessageDigest.getInstance("SM3", BC).digest(message)) : size;
        }
    }

    static void signatures() throws Exception {
        KeyPair theirs = softwarePair();
        for (String id : Arrays.asList(null, "", "alice")) {
            Signature ours = signature("SM3withSM2", HSM, id == null ? null : new Identity(id));
            Signature other = signature("SM3withSM2", BC, id == null ? null : new SM2ParameterSpec(id.getBytes()));
            for (int size : SIZES) {
                byte[] message = random(size), signed = sign(other, theirs.getPrivate(), message);
                assert verifies(other, open, message, sign(ours, key, message)) : id + size;
                assert verifies(ours, theirs.getPublic(), message, signed) : id + size;
                assert !verifies(ours, open, message, signed) && !verifies(ours, open, message, new byte[3]);
            }
        }
        refused(InvalidKeyException.class, () -> Signature.getInstance("SM3withSM2", HSM).initSign(theirs.getPrivate()));
    }

    static void threads() throws Exception {
        byte[] message = random(20_000);
        Signature verifier = signature("SM3withSM2", BC, null);
        ExecutorService pool = Executors.newFixedThreadPool(8);
        Callable<byte[]> task = () -> sign(Signature.getInstance("SM3withSM2"), key, message);
        List<Future<byte[]>> results = pool.invokeAll(Collections.nCopies(64, task));
        pool.shutdown();
        for (Future<byte[]> signed : results) {
            assert verifies(verifier, open, message, signed.get());
        }
    }

    static int descend() {
        return 1 + descend();
    }

    /** The JVM finds these by SIGSEGV, which the library's runtime must pass on, on a thread that it knows. */
    static void faults() throws Exception {
        byte[] absent = null;
        refused(NullPointerException.class, () -> absent.clone());
        try {
            descend();
        } catch (StackOverflowError expected) {
            System.gc();
        }
    }

    static void sm2Ciphers() throws Exception {
        byte[] message = random(1000);
        SM2Engine standard = new SM2Engine(SM2Engine.Mode.C1C3C2);
        standard.init(true, new ParametersWithRandom(ECUtil.generatePublicKeyParameter(open)));
        Cipher opener = cipher("SM2", HSM, Cipher.DECRYPT_MODE, key, null);
        byte[] sealed = cipher("SM2", BC, Cipher.ENCRYPT_MODE, open, null).doFinal(message);
        refused(BadPaddingException.class, "C1C2C3", () -> opener.doFinal(sealed));
        assert Arrays.equals(opener.doFinal(standard.processBlock(message, 0, message.length)), message);
        assert Arrays.equals(cipher("SM2/C1C2C3/NoPadding", HSM, Cipher.DECRYPT_MODE, key, null).doFinal(sealed), message);

        KeyPair theirs = softwarePair();
        byte[] reply = cipher("SM2/C1C2C3/NoPadding", HSM, Cipher.ENCRYPT_MODE, theirs.getPublic(), null).doFinal(message);
        assert Arrays.equals(cipher("SM2", BC, Cipher.DECRYPT_MODE, theirs.getPrivate(), null).doFinal(reply), message);

        byte[] der = cipher("SM2/DER/NoPadding", HSM, Cipher.ENCRYPT_MODE, open, null).doFinal(message);
        assert ASN1Sequence.getInstance(der).size() == 4;
        assert Arrays.equals(cipher("SM2/DER/NoPadding", HSM, Cipher.DECRYPT_MODE, key, null).doFinal(der), message);
    }

    static void sm4Ciphers() throws Exception {
        SecretKey secret = new SecretKeySpec(random(16), "SM4");
        for (String mode : List.of("ECB/NoPadding", "CBC/NoPadding", "CBC/PKCS5Padding", "CTR/NoPadding", "GCM/NoPadding")) {
            boolean gcm = mode.startsWith("GCM");
            AlgorithmParameterSpec spec = gcm ? new GCMParameterSpec(128, random(12)) : mode.startsWith("ECB") ? null : new IvParameterSpec(random(16));
            for (int size : new int[] {0, 48, 400_000}) {
                Cipher ours = cipher("SM4/" + mode, HSM, Cipher.ENCRYPT_MODE, secret, spec), opener = cipher("SM4/" + mode, HSM, Cipher.DECRYPT_MODE, secret, spec);
                Cipher other = cipher("SM4/" + mode, BC, Cipher.ENCRYPT_MODE, secret, spec);
                for (Cipher each : gcm ? List.of(ours, opener, other) : List.<Cipher>of()) {
                    each.updateAAD("header".getBytes());
                }
                byte[] message = random(size), sealed = other.doFinal(message);
                assert ours.getOutputSize(size) == sealed.length : mode;
                ByteArrayOutputStream pieces = new ByteArrayOutputStream();
                try (CipherOutputStream stream = new CipherOutputStream(pieces, ours)) {
                    for (int at = 0, step = 7; at < size; at += step, step *= 3) {
                        stream.write(message, at, Math.min(step, size - at));
                    }
                }
                assert Arrays.equals(pieces.toByteArray(), sealed) : mode + size;
                if (size > 0) {
                    refused(ShortBufferException.class, () -> opener.doFinal(sealed, 0, sealed.length, new byte[1]));
                }
                assert Arrays.equals(opener.doFinal(sealed), message) : mode + size;
            }
        }

        SecretKey generated = KeyGenerator.getInstance("SM4").generateKey();
        assert generated.getEncoded() == null;
        Cipher sealer = cipher("SM4/GCM/NoPadding", HSM, Cipher.ENCRYPT_MODE, generated, null), opener = Cipher.getInstance("SM4/GCM/NoPadding");
        byte[] sealed = sealer.doFinal(new byte[5]);
        refused(IllegalStateException.class, () -> sealer.doFinal(new byte[5]));
        refused(InvalidAlgorithmParameterException.class, () -> sealer.init(Cipher.ENCRYPT_MODE, generated, new GCMParameterSpec(128, sealer.getIV())));
        opener.init(Cipher.DECRYPT_MODE, generated, sealer.getParameters());
        assert Arrays.equals(opener.doFinal(sealed), new byte[5]);
        sealed[0] ^= 1;
        refused(AEADBadTagException.class, () -> opener.doFinal(sealed));
        refused(InvalidAlgorithmParameterException.class, () -> cipher("SM4/GCM/NoPadding", HSM, Cipher.ENCRYPT_MODE, generated, new GCMParameterSpec(96, new byte[16])));
        refused(IllegalBlockSizeException.class, () -> cipher("SM4/ECB/NoPadding", HSM, Cipher.ENCRYPT_MODE, generated, null).doFinal(new byte[5]));
        generated.destroy();
        refused(IllegalStateException.class, () -> opener.doFinal(sealed));
    }

    @SuppressWarnings("deprecation")
    static Certificate certificate(KeyPair pair) throws Exception {
        X509V3CertificateGenerator generator = new X509V3CertificateGenerator();
        generator.setSerialNumber(BigInteger.ONE);
        generator.setIssuerDN(new X509Principal("CN=issuer"));
        generator.setSubjectDN(new X509Principal("CN=subject"));
        generator.setNotBefore(new Date());
        generator.setNotAfter(new Date());
        generator.setPublicKey(pair.getPublic());
        generator.setSignatureAlgorithm("SHA256withECDSA");
        byte[] encoded = generator.generate(KeyPairGenerator.getInstance("EC").generateKeyPair().getPrivate()).getEncoded();
        return CertificateFactory.getInstance("X.509").generateCertificate(new java.io.ByteArrayInputStream(encoded));
    }

    static void entries() throws Exception {
        Signature ours = signature("SM3withSM2", HSM, null), other = signature("SM3withSM2", BC, null);
        for (KeyPair pair : List.of(KeyPairGenerator.getInstance("SM2").generateKeyPair(), softwarePair(), softwarePair(), softwarePair())) {
            Certificate[] chain = {certificate(pair), certificate(softwarePair())};
            store.setKeyEntry("签名", pair.getPrivate(), null, chain);
            refused(KeyStoreException.class, () -> store.setKeyEntry("签名", key, null, chain));
            var entry = (KeyStore.PrivateKeyEntry) store.getEntry("签名", new KeyStore.PasswordProtection(null));
            assert Arrays.equals(entry.getCertificateChain(), chain) && "签名".equals(store.getCertificateAlias(chain[0]));
            assert verifies(other, pair.getPublic(), new byte[1], sign(ours, entry.getPrivateKey(), new byte[1]));
            store.setCertificateEntry("trusted", chain[1]);
        }
        store.setKeyEntry("secret", KeyGenerator.getInstance("SM4").generateKey(), null, null);
        assert Collections.list(store.aliases()).equals(List.of("ca", "secret", "trusted", "签名"));
        assert store.isCertificateEntry("trusted") && store.getKey("secret", null) instanceof SecretKey;
        assert store.getEntry("secret", new KeyStore.PasswordProtection(null)) instanceof KeyStore.SecretKeyEntry;
        refused(KeyStoreException.class, "getKey", () -> store.getEntry("ca", new KeyStore.PasswordProtection(null)));
        refused(ProviderException.class, () -> ((TokenKey) key).store("secret"));
        for (String alias : List.of("secret", "trusted", "签名")) {
            store.deleteEntry(alias);
        }
        assert store.size() == 1 && store.getKey("签名", null) == null;
    }

    /** Teaching the JDK the SM2 curve must leave its own curves working. */
    static void otherCurves() throws Exception {
        KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
        generator.initialize(new ECGenParameterSpec("secp384r1"));
        KeyPair pair = generator.generateKeyPair();
        Signature ecdsa = Signature.getInstance("SHA384withECDSA");
        assert verifies(ecdsa, certificate(pair).getPublicKey(), new byte[1], sign(ecdsa, pair.getPrivate(), new byte[1]));
    }

    static void batches() throws Exception {
        KeyPair second = KeyPairGenerator.getInstance("SM2").generateKeyPair();
        byte[][] messages = {random(0), random(5), random(70)};
        Batch batch = HSM.batch("sm2-sm3-sign", 3).keys(key, second.getPrivate()).keyIndex(0, 1, 0).inputs(Column.of(messages));
        assert batch.run();
        Signature single = signature("SM3withSM2inP1363Format", HSM, null);
        for (int i = 0; i < messages.length; i++) {
            assert verifies(single, i == 1 ? second.getPublic() : open, messages[i], batch.output(0).get(i));
        }
        Batch check = HSM.batch("sm2-sm3-verify", 3).keys(open).inputs(Column.of(messages), batch.output(0));
        assert !check.run() && check.status(0) == Batch.Status.OK && check.status(1) == Batch.Status.REJECTED;

        ByteBuffer shared = HSM.allocateShared(96).put(0, messages[2], 0, 64);
        Batch hash = HSM.batch("sm3", 1).inputs(Column.of(shared.slice(0, 64), 64)).outputs(Column.of(shared.slice(64, 32), 32));
        assert hash.run() && shared.position(64).equals(ByteBuffer.wrap(MessageDigest.getInstance("SM3", BC).digest(Arrays.copyOf(messages[2], 64))));
        refused(TokenException.class, () -> hash.outputs(Column.of(ByteBuffer.allocateDirect(31), 32)).run());
        refused(IllegalArgumentException.class, () -> hash.outputs(Column.of(shared.asReadOnlyBuffer(), 32)));

        refused(IllegalArgumentException.class, () -> HSM.batch("sm3", 0));
        refused(IllegalArgumentException.class, () -> HSM.batch("absent", 1));
        refused(IllegalArgumentException.class, () -> HSM.batch("sm2-sm3-sign", 4).inputs(Column.of(messages)));
        refused(TokenException.class, () -> HSM.batch("sm2-sign", 2).keys(key).inputs(Column.of(ByteBuffer.allocateDirect(63), 32)).run());
    }

    static void sm9() throws Exception {
        Identity alice = new Identity("alice"), bob = new Identity("bob");
        byte[] message = random(100);
        KeyPair signing = KeyPairGenerator.getInstance("SM9-Sign").generateKeyPair();
        ((TokenKey) SM9.extract(signing.getPrivate(), alice)).store("alice");
        byte[] signed = sign(signature("SM9", HSM, null), (PrivateKey) store.getKey("alice", null), message);
        PublicKey published = SM9.masterPublicKey(signing.getPublic().getEncoded());
        assert verifies(signature("SM9", HSM, alice), published, message, signed);
        assert !verifies(signature("SM9", HSM, bob), published, message, signed);

        KeyPair sealing = KeyPairGenerator.getInstance("SM9-Enc").generateKeyPair();
        PrivateKey master = (PrivateKey) ((TokenKey) sealing.getPrivate()).store("master");
        byte[] sealed = cipher("SM9", HSM, Cipher.ENCRYPT_MODE, sealing.getPublic(), bob).doFinal(message);
        assert Arrays.equals(cipher("SM9", HSM, Cipher.DECRYPT_MODE, SM9.extract(master, bob), null).doFinal(sealed), message);
        refused(BadPaddingException.class, () -> cipher("SM9", HSM, Cipher.DECRYPT_MODE, SM9.extract(master, alice), null).doFinal(sealed));

        byte[] keySize = {16, 0, 0, 0};
        Batch sender = HSM.batch("sm9-encapsulate", 1).keys(sealing.getPublic()).parameter(keySize).inputs(Column.of("bob".getBytes()));
        assert sender.run();
        Batch recipient = HSM.batch("sm9-decapsulate", 1).keys(SM9.extract(master, bob)).parameter(keySize).inputs(sender.output(0));
        assert recipient.run() && Arrays.equals(recipient.output(0).get(0), sender.output(1).get(0));
    }
}
