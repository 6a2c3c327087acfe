import java.io.*;
import java.nio.file.*;
import java.security.*;
import java.security.spec.PKCS8EncodedKeySpec;
import javax.crypto.Cipher;
import javax.crypto.spec.*;
import org.bouncycastle.asn1.*;
import org.bouncycastle.asn1.cms.*;
import org.bouncycastle.asn1.gm.GMObjectIdentifiers;
import org.bouncycastle.cert.X509CertificateHolder;
import org.bouncycastle.cms.*;
import org.bouncycastle.cms.jcajce.*;
import org.bouncycastle.crypto.engines.SM2Engine;
import org.bouncycastle.jcajce.provider.asymmetric.util.ECUtil;
import org.bouncycastle.jce.provider.BouncyCastleProvider;
import org.bouncycastle.util.*;

/** Opens the files signed and enveloped with key and certificate, and signs content in streamed BER. */
public class Peer {
    static byte[] read(String name) throws IOException {
        return Files.readAllBytes(Path.of(name));
    }

    public static void main(String[] args) throws Exception {
        Security.addProvider(new BouncyCastleProvider());
        PrivateKey key = KeyFactory.getInstance("EC", "BC").generatePrivate(new PKCS8EncodedKeySpec(read("key")));
        X509CertificateHolder certificate = new X509CertificateHolder(read("certificate"));

        CMSSignedData signed = new CMSSignedData(read("signed"));
        SignerInformation signer = signed.getSignerInfos().get(new SignerId(certificate.getIssuer(), certificate.getSerialNumber()));
        Signature verifier = Signature.getInstance("SM3withSM2", "BC");
        verifier.initVerify(BouncyCastleProvider.getPublicKey(certificate.getSubjectPublicKeyInfo()));
        verifier.update(signer.getEncodedSignedAttributes());
        byte[] content = (byte[]) signed.getSignedContent().getContent();
        ASN1Encodable digest = signer.getSignedAttributes().get(CMSAttributes.messageDigest).getAttributeValues()[0];
        if (verifier.verify(signer.getSignature()) && new DEROctetString(MessageDigest.getInstance("SM3", "BC").digest(content)).equals(digest)) {
            Files.write(Path.of("verified"), content);
        }

        EnvelopedData enveloped = EnvelopedData.getInstance(ContentInfo.getInstance(read("enveloped")).getContent());
        var recipient = KeyTransRecipientInfo.getInstance(enveloped.getRecipientInfos().getObjectAt(0));
        ASN1Sequence c = ASN1Sequence.getInstance(recipient.getEncryptedKey().getOctets());
        byte[] raw = Arrays.concatenate(new byte[][] {{4}, number(c, 0), number(c, 1), octets(c.getObjectAt(2)), octets(c.getObjectAt(3))});
        SM2Engine sm2 = new SM2Engine(SM2Engine.Mode.C1C3C2);
        sm2.init(false, ECUtil.generatePrivateKeyParameter(key));
        var algorithm = enveloped.getEncryptedContentInfo().getContentEncryptionAlgorithm();
        Cipher sm4 = Cipher.getInstance("SM4/CBC/PKCS7Padding", "BC");
        sm4.init(Cipher.DECRYPT_MODE, new SecretKeySpec(sm2.processBlock(raw, 0, raw.length), "SM4"), new IvParameterSpec(octets(algorithm.getParameters())));
        if (algorithm.getAlgorithm().equals(GMObjectIdentifiers.sms4_cbc)) {
            Files.write(Path.of("decrypted"), sm4.doFinal(enveloped.getEncryptedContentInfo().getEncryptedContent().getOctets()));
        }

        CMSSignedDataStreamGenerator generator = new CMSSignedDataStreamGenerator();
        generator.addSignerInfoGenerator(new JcaSimpleSignerInfoGeneratorBuilder().setProvider("BC").build("SM3withSM2", key,
            new org.bouncycastle.cert.jcajce.JcaX509CertificateConverter().setProvider("BC").getCertificate(certificate)));
        generator.addCertificate(certificate);
        try (OutputStream file = new FileOutputStream("theirs"); OutputStream out = generator.open(file, true)) {
            out.write(content, 0, 1000);
            out.write(content, 1000, content.length - 1000);
        }
    }

    static byte[] number(ASN1Sequence fields, int i) {
        return BigIntegers.asUnsignedByteArray(32, ASN1Integer.getInstance(fields.getObjectAt(i)).getValue());
    }

    static byte[] octets(ASN1Encodable value) {
        return ASN1OctetString.getInstance(value).getOctets();
    }
}
