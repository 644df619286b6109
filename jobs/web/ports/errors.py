class CutOff(Exception):
    """Makes the server drop the connection, so that the browser does not take half a reply for the whole."""
