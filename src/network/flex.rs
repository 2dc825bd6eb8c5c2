//! Between Burn's tensors and the slices that the kernels take, without copies.

use burn::Tensor;
use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::tensor::{Shape, TensorData};

/// The storage of a tensor on the Flex device, in row-major order. Autodiff does not follow it.
pub fn unwrap<const D: usize>(tensor: Tensor<D>) -> FlexTensor {
    let plain = if tensor.device().is_autodiff() { tensor.inner() } else { tensor };
    let storage = plain.try_into_primitive::<Flex>().expect("a tensor on the Flex device");
    let is_whole =
        storage.as_slice::<f32>().is_some_and(|slice| slice.len() == storage.storage::<f32>().len());
    if is_whole { storage } else { FlexTensor::from_data(storage.into_data()) }
}

pub fn wrap<const D: usize>(storage: FlexTensor) -> Tensor<D> {
    Tensor::from_primitive::<Flex>(storage)
}

pub fn from_vec(values: Vec<f32>, shape: impl Into<Shape>) -> FlexTensor {
    FlexTensor::from_data(TensorData::new(values, shape))
}

pub fn zeros(shape: Shape) -> FlexTensor {
    from_vec(crate::kernels::zeros(shape.num_elements()), shape)
}

/// The values of tensors that came from this module.
pub fn slices(tensors: &[FlexTensor]) -> Vec<&[f32]> {
    tensors.iter().map(FlexTensor::storage).collect()
}

/// As [`slices`]; a tensor that is shared gets its own copy first.
pub fn slices_mut(tensors: &mut [FlexTensor]) -> Vec<&mut [f32]> {
    tensors.iter_mut().map(FlexTensor::storage_mut).collect()
}
