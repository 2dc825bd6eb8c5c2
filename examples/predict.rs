//! Labels an image, or all images in a folder.
//!
//!     cargo run --release --example predict -- runs/photos-1 new/

use evocnn::data::ImageFile;
use evocnn::{Error, Predictor, Result};

fn main() -> Result<()> {
    let [_, model, images] = &Vec::from_iter(std::env::args_os())[..] else {
        return Err(Error::Setting("name a model, and an image or a folder".to_owned()));
    };
    let (predictor, files) = (Predictor::open(model)?, ImageFile::list(images.as_ref())?);
    for (file, prediction) in files.iter().zip(predictor.predict_files(&files)?) {
        match prediction {
            Ok(prediction) => println!("{}: {}", file.path(), predictor.label(&prediction)),
            Err(unreadable) => eprintln!("{unreadable}"),
        }
    }
    Ok(())
}
