//! Other libraries' arrays and files.

use vcl::{Device, RawQueue, Vector, vcl};

use crate::support::compiling;

#[test]
fn host_memory_is_used_in_place() -> vcl::Result<()> {
    let mut values = [1.0f64, 2.0, 3.0];
    let start = values.as_mut_ptr();
    // SAFETY: the array outlives the vector, and is not used meanwhile.
    let mut x = unsafe { Vector::<f64>::from_raw(&Device::host(), start.cast(), 3)? };
    vcl!(x = 2.0 * x)?;
    assert_eq!(
        x.view(1..)?.raw().pointer(),
        Some(start.wrapping_add(1).cast())
    );
    drop(x);
    assert_eq!(values, [2.0, 4.0, 6.0]);
    Ok(())
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_cuda_stream_and_pointer_are_adopted() -> vcl::Result<()> {
    let ours = compiling().find(|device| device.backend() == vcl::Backend::Cuda);
    let ours = ours.expect("there is no CUDA device");
    let RawQueue::Cuda {
        context, stream, ..
    } = ours.with_raw(|raw| raw)?
    else {
        panic!("a CUDA device has a stream");
    };
    let mut owner = Vector::from_slice(ours, &[1.0f32, 2.0])?;
    let memory = owner.raw_mut().memory();
    // SAFETY: the context lives as long as the process, and `owner` is left alone until the
    // default stream has finished with its memory.
    let mut x = unsafe {
        assert_eq!(Device::adopt_cuda(context, stream)?, *ours);
        let theirs = Device::adopt_cuda(context, std::ptr::null_mut())?;
        assert_ne!(theirs, *ours);
        assert!(Vector::<f32>::from_raw(&theirs, memory.wrapping_byte_add(4), 1).is_err());
        Vector::<f32>::from_raw(&theirs, memory, 2)?
    };
    vcl!(x = 2.0 * x)?;
    x.device().sync()?;
    assert_eq!(owner.to_vec()?, [2.0, 4.0]);
    // Tuning must be able to time there, although that stream cannot be recorded.
    assert_eq!(x.device().clone().time(2, || vcl!(x = 2.0 * x))?.len(), 2);
    Ok(())
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_in_any_layout() -> vcl::Result<()> {
    use ndarray::{array, s};
    use vcl::{Layout, Matrix};

    let (device, a) = (Device::host(), array![[1, 2, 3], [4, 5, 6]]);
    for view in [
        a.view(),
        a.t(),
        a.slice(s![..;-1, ..;2]),
        a.slice(s![..0, ..]),
    ] {
        assert_eq!(Matrix::from_ndarray(&device, &view)?.to_ndarray()?, view);
    }
    assert_eq!(
        Matrix::from_ndarray(&device, &a.t())?.layout(),
        Layout::ColMajor
    );
    assert_eq!(
        Vector::from_ndarray(&device, &a.column(1))?.to_ndarray()?,
        array![2, 5]
    );
    let t = ndarray::Array::from_shape_fn((2, 3, 4), |(i, j, k)| (100 * i + 10 * j + k) as i32);
    for view in [t.view(), t.t(), t.slice(s![..;-1, ..0, ..;2])] {
        assert_eq!(
            vcl::Tensor::from_ndarray(&device, &view)?.to_ndarray()?,
            view
        );
    }
    Ok(())
}

#[cfg(feature = "nalgebra")]
#[test]
fn nalgebra_in_any_layout() -> vcl::Result<()> {
    use vcl::Matrix;

    let (device, a) = (Device::host(), nalgebra::Matrix2x3::new(1, 2, 3, 4, 5, 6));
    let whole = Matrix::from_nalgebra(&device, &a)?;
    assert_eq!(whole.to_row_major()?, [1, 2, 3, 4, 5, 6]);
    assert_eq!(whole.to_nalgebra()?, a);
    let corners = a.view_with_steps((0, 0), (2, 2), (0, 1));
    assert_eq!(
        Matrix::from_nalgebra(&device, &corners)?.to_row_major()?,
        [1, 3, 4, 6]
    );
    assert_eq!(
        Vector::from_nalgebra(&device, &a.column(1))?.to_nalgebra()?,
        a.column(1)
    );
    Ok(())
}

#[cfg(feature = "faer")]
#[test]
fn faer_in_any_layout() -> vcl::Result<()> {
    let (device, a) = (
        Device::host(),
        faer::mat![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]],
    );
    for view in [a.as_ref(), a.transpose(), a.reverse_cols()] {
        assert_eq!(vcl::Matrix::from_faer(&device, view)?.to_faer()?, view);
    }
    let row = a.row(1).transpose();
    assert_eq!(
        Vector::from_faer(&device, row)?.to_faer()?,
        faer::col![4.0f32, 5.0, 6.0]
    );
    Ok(())
}

#[cfg(feature = "files")]
#[test]
fn npy_files_come_back_and_wrong_ones_are_named() -> vcl::Result<()> {
    use vcl::{Error, Matrix, bf16};

    let (device, folder) = (Device::host(), tempfile::tempdir().unwrap());
    let path = folder.path().join("a.npy");
    Matrix::from_col_major(&device, 2, 3, &[1i64, 4, 2, 5, 3, 6])?.write_npy(&path)?;
    let A = Matrix::<i64>::read_npy(&device, &path)?;
    assert_eq!((A.rows(), A.to_vec()?), (2, vec![1, 2, 3, 4, 5, 6]));
    let wrong = Vector::<f32>::read_npy(&device, &path);
    assert!(matches!(wrong, Err(Error::Type(text)) if text.contains("holds i64:2x3")));

    Vector::full(&device, 2, bf16::PI)?.write_npy(&path)?;
    assert_eq!(
        Vector::<bf16>::read_npy(&device, &path)?.to_vec()?,
        [bf16::PI; 2]
    );
    let bytes = std::fs::read(&path).unwrap();
    std::fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
    let cut = Vector::<bf16>::read_npy(&device, &path);
    assert!(matches!(cut, Err(Error::File(text)) if text.contains("a.npy")));
    Ok(())
}

#[cfg(feature = "files")]
#[test]
fn text_and_narrow_integers_are_read_as_the_type_that_is_asked_for() -> vcl::Result<()> {
    use vcl::{Error, Matrix};

    let (device, folder) = (Device::host(), tempfile::tempdir().unwrap());
    let file = |name: &str, contents: &[u8]| {
        std::fs::write(folder.path().join(name), contents).unwrap();
        folder.path().join(name)
    };
    let table = file("a.CSV", b"a;b\r\n1,5;2\r\n3;4\r\n");
    assert_eq!(
        Matrix::<f32>::read(&device, &table)?.to_vec()?,
        [1.5, 2.0, 3.0, 4.0]
    );
    assert!(matches!(
        Vector::<f32>::read(&device, &table),
        Err(Error::Type(_))
    ));
    assert!(matches!(
        Matrix::<i32>::read(&device, &table),
        Err(Error::Type(_))
    ));

    let integers = file(
        "a.mm",
        b"%%MatrixMarket matrix array integer general\n1 2\n16777217\n3",
    );
    assert_eq!(
        Vector::<i32>::read(&device, &integers)?.to_vec()?,
        [16777217, 3]
    );
    let rounded = Matrix::<f32>::read(&device, &integers);
    assert!(matches!(rounded, Err(Error::Type(text)) if text.contains("16777217")));

    let header = br#"{"w":{"dtype":"I8","shape":[2],"data_offsets":[0,2]}}"#;
    let bytes = [&header.len().to_le_bytes()[..], header, &[0xff, 7]].concat();
    let narrow = file("a.safetensors", &bytes);
    assert_eq!(Vector::<i32>::read(&device, &narrow)?.to_vec()?, [-1, 7]);
    assert_eq!(
        Vector::<f32>::read_named(&device, &narrow, "w")?.to_vec()?,
        [-1.0, 7.0]
    );
    assert!(matches!(
        Vector::<u32>::read(&device, &narrow),
        Err(Error::Type(_))
    ));
    Ok(())
}

#[cfg(feature = "files")]
#[test]
fn tensors_in_files_of_either_order() -> Result<(), Box<dyn std::error::Error>> {
    use vcl::Tensor;

    let (device, folder) = (Device::host(), tempfile::tempdir()?);
    let path = folder.path().join("t.npy");
    let t = Tensor::from_fn(&device, [2, 3, 4], |[i, j, k]| {
        (100 * i + 10 * j + k) as i32
    })?;
    t.write_npy(&path)?;
    assert_eq!(
        Tensor::<i32, 3>::read(&device, &path)?.to_vec()?,
        t.to_vec()?
    );
    let error = Tensor::<i32, 4>::read(&device, &path)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("holds i32:2x3x4, not a rank-4 tensor"),
        "{error}"
    );

    let reversed = t.permute([2, 1, 0])?.to_vec()?;
    let bytes = Vec::from_iter(reversed.iter().flat_map(|element| element.to_le_bytes()));
    let mut file = std::fs::File::create(&path)?;
    vcl_files::arrays::write_npy(&mut file, vcl_syntax::Elem::I32, &[2, 3, 4], true, &bytes)?;
    assert_eq!(
        Tensor::<i32, 3>::read(&device, &path)?.to_vec()?,
        t.to_vec()?
    );
    Ok(())
}
