package dev.varroa;

import static dev.varroa.Bytes.RANDOM;
import static dev.varroa.Bytes.digest;
import static dev.varroa.Bytes.hex;
import static dev.varroa.Host.readText;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/** Whom the agent believes: a pinned CA under any host name, a given CA, or else Java's authorities. */
final class Trust implements X509TrustManager {
    private static final String MISMATCH = "the server's certificate does not match the CA fingerprint";

    private final String fingerprint;
    private final Collection<? extends Certificate> authorities;

    Trust(String certificate, String fingerprint) throws Failure {
        if (fingerprint != null && !fingerprint.matches("(?i)sha256:[0-9a-f]{64}"))
            throw new Misuse("a CA fingerprint is \"sha256:\" and 64 hex digits");
        this.fingerprint = fingerprint;
        if (certificate != null && !certificate.contains("-----BEGIN"))
            certificate = readText(certificate.replaceFirst("^@", ""));
        authorities = certificate == null ? null : parse(certificate);
    }

    private static Collection<? extends Certificate> parse(String pem) throws Failure {
        try {
            Collection<? extends Certificate> found = CertificateFactory.getInstance("X.509")
                .generateCertificates(new ByteArrayInputStream(pem.getBytes(UTF_8)));
            if (found.isEmpty())
                throw new CertificateException();
            return found;
        } catch (CertificateException fault) {
            throw new Failure("the CA holds no PEM certificate; use the server's ca.crt");
        }
    }

    Socket secure(Socket plain, String host, int port) throws IOException {
        try {
            // A context each time, so that no session is resumed unchecked.
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, new TrustManager[] {this}, RANDOM);
            SSLSocket socket = (SSLSocket) context.getSocketFactory().createSocket(plain, host, port, true);
            SSLParameters parameters = socket.getSSLParameters();
            parameters.setProtocols(Arrays.stream(socket.getSupportedProtocols())
                .filter(name -> name.matches("TLSv1\\.[2-9]")).toArray(String[]::new));
            parameters.setEndpointIdentificationAlgorithm(fingerprint == null ? "HTTPS" : null);
            socket.setSSLParameters(parameters);
            socket.startHandshake();
            return socket;
        } catch (SocketTimeoutException fault) {
            throw fault;
        } catch (IOException | GeneralSecurityException fault) {
            throw new IOException(explain(fault));
        }
    }

    private static String explain(Throwable fault) {
        boolean distrusted = false;
        for (; fault.getCause() != null; fault = fault.getCause())
            distrusted |= fault.getCause() instanceof CertificateException;
        String detail = fault.getMessage();
        if (!distrusted)
            return "the TLS handshake failed (" + detail + "); if that port serves plain HTTP, use http://";
        return (MISMATCH.equals(detail) ? MISMATCH : "the server's certificate is not trusted (" + detail + ")")
            + "; give the server's CA with -caFingerprint or -cert";
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String kind) throws CertificateException {
        // Anyone can send the pinned certificate along; it must also have signed the server's.
        trusting(fingerprint == null ? authorities : pinnedIn(chain)).checkServerTrusted(chain, kind);
    }

    private List<X509Certificate> pinnedIn(X509Certificate[] chain) throws CertificateException {
        for (X509Certificate offered : chain) {
            if (fingerprint.equalsIgnoreCase("sha256:" + hex(digest("SHA-256", offered.getEncoded()))))
                return Collections.singletonList(offered);
        }
        throw new CertificateException(MISMATCH);
    }

    private static X509TrustManager trusting(Collection<? extends Certificate> anchors)
        throws CertificateException {
        try {
            KeyStore store = null;
            if (anchors != null) {
                store = KeyStore.getInstance(KeyStore.getDefaultType());
                store.load(null, null);
                for (Certificate anchor : anchors)
                    store.setCertificateEntry("ca" + store.size(), anchor);
            }
            TrustManagerFactory factory = TrustManagerFactory.getInstance("PKIX");
            factory.init(store);
            return (X509TrustManager) factory.getTrustManagers()[0];
        } catch (IOException | GeneralSecurityException fault) {
            throw new CertificateException(fault);
        }
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String kind) throws CertificateException {
        throw new CertificateException("the agent is no server");
    }

    @Override
    public X509Certificate[] getAcceptedIssuers() {
        return new X509Certificate[0];
    }
}
