//! Images for the judge, known by their bytes and never by their names.

use std::io::Cursor;
use std::sync::Arc;

use image::{ImageFormat, ImageResult};

use crate::agent::Image;

const MAX_SIDE: u32 = 2_000;

/// The API takes 5 MB of base64.
const MAX_BYTES: usize = 3_700_000;

fn format(bytes: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    image::guess_format(bytes).ok().filter(|format| matches!(format, Png | Jpeg | Gif | WebP))
}

pub(super) fn is_image(bytes: &[u8]) -> bool {
    format(bytes).is_some()
}

/// `None` for other files. An image that the API would refuse is scaled down.
pub(super) fn prepare(bytes: &Arc<[u8]>) -> Option<ImageResult<Image>> {
    let format = format(bytes)?;
    Some(image::load_from_memory_with_format(bytes, format).and_then(|mut picture| {
        if picture.width().max(picture.height()) > MAX_SIDE {
            picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
        } else if bytes.len() <= MAX_BYTES {
            return Ok(Image { media_type: format.to_mime_type(), bytes: bytes.clone() });
        }
        let mut png = Cursor::new(Vec::new());
        picture.write_to(&mut png, ImageFormat::Png)?;
        if png.get_ref().len() <= MAX_BYTES {
            return Ok(Image { media_type: ImageFormat::Png.to_mime_type(), bytes: png.into_inner().into() });
        }
        let mut jpeg = Cursor::new(Vec::new());
        picture.into_rgb8().write_to(&mut jpeg, ImageFormat::Jpeg)?;
        Ok(Image { media_type: ImageFormat::Jpeg.to_mime_type(), bytes: jpeg.into_inner().into() })
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_image_is_scaled_and_a_torn_one_refused() {
        let mut png = Cursor::new(Vec::new());
        image::GrayImage::new(9_000, 9).write_to(&mut png, ImageFormat::Png).unwrap();
        let png = png.into_inner();
        let sent = prepare(&png.as_slice().into()).unwrap().unwrap();
        assert_eq!(image::load_from_memory(&sent.bytes).unwrap().width(), MAX_SIDE);
        assert!(prepare(&png[..20].into()).unwrap().is_err());
        assert!(prepare(&b"text"[..].into()).is_none());
    }
}
