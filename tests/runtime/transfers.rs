//! Pinned memory, and copies that run beside statements.

use vcl::{Device, Error, Matrix, Pinned, Vector, vcl};

use crate::support::{alone, devices};

#[test]
fn a_transfer_follows_earlier_statements_and_precedes_later_ones() -> vcl::Result<()> {
    let len = (3 << 20) + 5;
    for device in devices() {
        let (mut x, mut other) = (
            Vector::full(device, len, 1u32)?,
            Vector::<u32>::zeros(device, len)?,
        );
        let (mut sent, mut read) = (Pinned::zeros(device, len)?, Pinned::zeros(device, len - 2)?);
        sent.iter_mut()
            .zip(0..)
            .for_each(|(element, at)| *element = at);

        vcl!(for _ in 0..4 {
            other += x
        })?;
        let transfer = x.upload(&mut sent)?;
        vcl!(other += 1)?;
        transfer.wait()?;
        vcl!(x += other)?;
        x.view(2..)?.download(&mut read)?.wait()?;
        assert!(read.iter().copied().eq(7..len as u32 + 5), "{device}");
        assert_eq!(sent.len(), len);
    }
    Ok(())
}

#[test]
fn large_copies_of_any_host_memory_are_whole() -> vcl::Result<()> {
    let elements = Vec::from_iter(0..(5 << 20) + 7u32);
    for device in devices() {
        let mut x = Vector::from_slice(device, &elements)?;
        x.view_mut(3..)?
            .copy_from_slice(&Pinned::from_slice(device, &elements)?[..elements.len() - 3])?;
        let mut read = vec![0; elements.len() - 3];
        x.view(3..)?.copy_to_slice(&mut read)?;
        assert!(read == elements[..read.len()] && x.get(2)? == 2, "{device}");
    }
    Ok(())
}

#[test]
fn a_refused_or_dropped_transfer_loses_nothing() -> vcl::Result<()> {
    for device in devices() {
        let mut A = Matrix::from_col_major(device, 2, 2, &[true, false, true, true])?;
        let mut host = Pinned::from_slice(device, &[false, true])?;
        assert!(matches!(A.upload(&mut host), Err(Error::Shape(_))));
        assert!(matches!(
            A.row(0)?.download(&mut host),
            Err(Error::Unsupported(_))
        ));
        assert_eq!(*host, [false, true]);
        drop(A.col(0)?.download(&mut host)?);
        assert_eq!(*host, [true, false]);

        std::mem::forget(A.col(0)?.download(&mut host)?);
        assert!(host.is_empty());
        Vector::zeros(device, 0)?.upload(&mut host)?.wait()?;
        assert!(matches!(
            Pinned::<f64>::zeros(device, usize::MAX / 2),
            Err(Error::OutOfMemory(_))
        ));
    }
    Ok(())
}

#[test]
fn a_download_reports_a_fault() {
    alone(|| {
        let (x, mut host) = (
            Vector::full(&Device::host(), 1, 5).unwrap(),
            Pinned::zeros(&Device::host(), 1).unwrap(),
        );
        let outcome = vcl!(x[x]).unwrap().download(&mut host).unwrap().wait();
        assert!(matches!(outcome, Err(Error::Range(_))));
    });
}
