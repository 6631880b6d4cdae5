import java.io.IOException;
import java.net.URI;
import java.nio.file.AccessDeniedException;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;

/** Local files as store:/PATH. As on S3, renaming a file onto another throws. */
public class ObjectStore extends RawLocalFileSystem {
    @Override
    public URI getUri() {
        return URI.create("store:///");
    }

    @Override
    public String getScheme() {
        return "store";
    }

    @Override
    public boolean rename(Path source, Path target) throws IOException {
        if (target.getName().equals("locked"))
            throw new AccessDeniedException(target.toString());
        if (exists(target))
            throw new FileAlreadyExistsException(target.toString());
        return super.rename(source, target);
    }
}
