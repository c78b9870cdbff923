package dev.varroa;

/** A mistake on the command line. */
final class Misuse extends Failure {
    private static final long serialVersionUID = 1;

    Misuse(String message) {
        super(message + "; see -help");
    }
}
