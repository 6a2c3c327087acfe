import java.io.*;
import java.math.BigInteger;
import java.nio.file.*;
import java.security.*;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.*;
import javax.crypto.Cipher;
import javax.crypto.spec.SecretKeySpec;
import org.bouncycastle.asn1.*;
import org.bouncycastle.asn1.gm.GMObjectIdentifiers;
import org.bouncycastle.asn1.x509.AlgorithmIdentifier;
import org.bouncycastle.crypto.engines.SM2Engine;
import org.bouncycastle.crypto.params.ParametersWithRandom;
import org.bouncycastle.jcajce.provider.asymmetric.util.ECUtil;
import org.bouncycastle.jce.interfaces.ECPrivateKey;
import org.bouncycastle.jce.interfaces.ECPublicKey;
import org.bouncycastle.jce.provider.BouncyCastleProvider;
import org.bouncycastle.openssl.PKCS8Generator;
import org.bouncycastle.openssl.jcajce.*;
import org.bouncycastle.util.*;
import org.bouncycastle.util.encoders.Hex;

/** Saves key.der and cert.pem again in each form that BouncyCastle writes, as files named bc-*. */
public class WriteKeys {
    static final char[] PASSWORD = "open sesame".toCharArray();

    public static void main(String[] args) throws Exception {
        Security.addProvider(new BouncyCastleProvider());
        KeyFactory keys = KeyFactory.getInstance("EC", "BC");
        PrivateKey key = keys.generatePrivate(new PKCS8EncodedKeySpec(Files.readAllBytes(Path.of("key.der"))));
        Certificate cert = CertificateFactory.getInstance("X.509", "BC").generateCertificate(new FileInputStream("cert.pem"));
        PublicKey recipient = keys.generatePublic(new X509EncodedKeySpec(Files.readAllBytes(Path.of("recipient.der"))));
        BigInteger d = ((ECPrivateKey) key).getD();

        Files.write(Path.of("bc-pkcs8.der"), key.getEncoded());
        Files.write(Path.of("bc-signed.hex"), Hex.encode(d.toByteArray()));
        pem("bc-sec1.pem", key);
        pem("bc-legacy.pem", new JcaMiscPEMGenerator(key, new JcePEMEncryptorBuilder("AES-128-CBC").build(PASSWORD)));
        for (ASN1ObjectIdentifier scheme : new ASN1ObjectIdentifier[] {PKCS8Generator.AES_256_CBC, PKCS8Generator.PBE_SHA1_3DES}) {
            var encryptor = new JceOpenSSLPKCS8EncryptorBuilder(scheme).setProvider("BC").setPassword(PASSWORD).build();
            pem("bc-" + scheme + ".pem", new JcaPKCS8Generator(key, encryptor));
        }

        KeyStore store = KeyStore.getInstance("PKCS12", "BC");
        store.load(null, null);
        store.setKeyEntry("key", key, PASSWORD, new Certificate[] {cert});
        try (OutputStream out = new FileOutputStream("bc-store.p12")) {
            store.store(out, PASSWORD);
        }

        byte[] point = ((ECPublicKey) cert.getPublicKey()).getQ().getEncoded(false);
        envelope("bc-envelope-padded.der", recipient, point, BigIntegers.asUnsignedByteArray(32, d), "PKCS7Padding");
        envelope("bc-envelope-wide.der", recipient, point, BigIntegers.asUnsignedByteArray(64, d), "NoPadding");
    }

    static void pem(String name, Object value) throws IOException {
        try (JcaPEMWriter out = new JcaPEMWriter(new FileWriter(name))) {
            out.writeObject(value);
        }
    }

    static void envelope(String name, PublicKey recipient, byte[] point, byte[] scalar, String padding) throws Exception {
        byte[] secret = new byte[16];
        new SecureRandom().nextBytes(secret);
        Cipher sm4 = Cipher.getInstance("SM4/ECB/" + padding, "BC");
        sm4.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(secret, "SM4"));
        SM2Engine sm2 = new SM2Engine(SM2Engine.Mode.C1C3C2);
        sm2.init(true, new ParametersWithRandom(ECUtil.generatePublicKeyParameter(recipient)));
        byte[] c = sm2.processBlock(secret, 0, secret.length);
        DERSequence sealed = new DERSequence(new ASN1Encodable[] {
            new ASN1Integer(BigIntegers.fromUnsignedByteArray(c, 1, 32)),
            new ASN1Integer(BigIntegers.fromUnsignedByteArray(c, 33, 32)),
            new DEROctetString(Arrays.copyOfRange(c, 65, 97)),
            new DEROctetString(Arrays.copyOfRange(c, 97, c.length))});
        Files.write(Path.of(name), new DERSequence(new ASN1Encodable[] {
            new AlgorithmIdentifier(GMObjectIdentifiers.sms4_ecb), sealed,
            new DERBitString(point), new DERBitString(sm4.doFinal(scalar))}).getEncoded());
    }
}
